"""Real Kubernetes and Kafka on loopback, for tests, benchmarks and trials of your own."""

from berth_testbed.client import ApiError, Client
from berth_testbed.control_plane import ControlPlane
from berth_testbed.install import program
from berth_testbed.kafka import Kafka
from berth_testbed.process import Process, StartupError, free_port
from berth_testbed.waiting import eventually

__all__ = [
    "ApiError",
    "Client",
    "ControlPlane",
    "Kafka",
    "Process",
    "StartupError",
    "eventually",
    "free_port",
    "program",
]
