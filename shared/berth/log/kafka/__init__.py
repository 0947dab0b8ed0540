"""The log on Kafka: one single-partition topic for each of Berth's, named `<stack>.<topic>`."""

from berth.log.kafka.log import open_kafka

__all__ = ["open_kafka"]
