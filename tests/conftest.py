"""Real components for every test that needs them, started only when one does."""

from pathlib import Path

import pytest

from berth_testbed import ControlPlane, Kafka


@pytest.fixture(scope="session")
def kafka():
    """One broker for the whole run: give your topics and groups names of their own."""
    with Kafka() as broker:
        yield broker


@pytest.fixture(scope="session")
def control_plane():
    """One control plane for the whole run: other tests' objects may be in it."""
    with ControlPlane() as plane:
        yield plane


@pytest.fixture
def fresh_control_plane():
    with ControlPlane() as plane:
        yield plane


@pytest.fixture(scope="session")
def shared_dir():
    directory = Path(__file__).resolve().parents[2] / "shared"
    if not directory.is_dir():
        pytest.skip("needs the reference data in ../shared, beside the checkout")
    return directory
