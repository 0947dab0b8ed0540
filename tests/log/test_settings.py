import subprocess
import sys

import pytest

from berth.log.settings import KafkaSettings

USER = {"username": "alice", "password": "hunter2"}
REFUSED = {
    "in the clear": {"sasl_mechanism": "PLAIN", **USER},
    "must be one of": {"sasl_mechanism": "GSSAPI", **USER},
    "needs a Kafka user and a password": {"sasl_mechanism": "SCRAM-SHA-512", "username": "alice"},
    "needs a SASL mechanism": USER,
    "needs its certificate": {"key_file": "client.key"},
    "stack name": {"stack": "berth.blue"},
    "retention": {"retention_hours": 1},
    "replication factor": {"replication_factor": 0},
    "must be HOST:PORT": {"servers": "kafka://alice:hunter2@kafka:9092"},
    "HOST:PORT, or several": {"servers": "kafka:99999"},
}


@pytest.mark.parametrize(("message", "fields"), REFUSED.items(), ids=list(REFUSED))
def test_unusable_settings_are_refused_without_the_password(message, fields):
    with pytest.raises(ValueError, match=message) as refusal:
        KafkaSettings(**{"servers": "kafka:9092", **fields})
    assert "hunter2" not in str(refusal.value)


def test_addresses_may_be_names_or_numbers():
    assert KafkaSettings("a.b:1, [::1]:2,kafka").addresses == ["a.b:1", "[::1]:2", "kafka"]


def test_settings_and_the_embedded_log_do_not_import_the_kafka_client():
    check = "import sys, berth.log.settings, berth.log.embedded; sys.exit('aiokafka' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
