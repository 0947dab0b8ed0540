import secrets

import pytest

from berth.log.settings import KafkaSettings


@pytest.fixture
def stack():
    return f"test-{secrets.token_hex(4)}"


@pytest.fixture
def settings(kafka, stack):
    return KafkaSettings(kafka.address, stack)
