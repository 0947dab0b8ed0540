"""The log: one small interface, with Kafka and an embedded SQLite file behind it."""
