"""The one runner that all stages share. It owns the log: reading, terms, recovery, health and metrics."""
