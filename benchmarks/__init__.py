"""Benchmarks that time Berth beside kube-scheduler on the test bed."""
