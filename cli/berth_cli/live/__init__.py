"""The commands that schedule a live cluster."""
