"""`berth tail`: the records of one topic, a line for each thing that they say."""

from berth_cli.tail.command import tail

__all__ = ["tail"]
