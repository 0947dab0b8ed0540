"""The console: a read-only web page, fed by one more consumer of the log."""
