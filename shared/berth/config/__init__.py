"""The scheduling configuration: its model, which is a fact in the log, and the file it is read from."""
