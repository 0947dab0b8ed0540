"""What a stage imports: events, the log, the runner, cluster state, rules and placement."""

__version__ = "0.1.0"
