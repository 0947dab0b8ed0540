"""Cluster state as the stages keep it, built from facts."""
