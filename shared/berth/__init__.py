"""What a stage imports: events, the log, the runner, cluster state, rules and placement."""
