"""The simulator's broker keeps the contract that the real back ends keep."""

import random

import pytest

from tests.log.test_contract import *  # noqa: F403
from tests.simulation.broker import Broker
from tests.simulation.network import Network


@pytest.fixture
def connect():
    return Broker(Network(random.Random(0))).open
