"""The `berth` command: the only code that imports more than one service."""
