"""What to say when the log no longer reaches back far enough."""

from berth.events import Topic


class PastRetention(Exception):
    """The answer needs records that the log has dropped."""

    def __init__(self, topic: Topic, needed: str) -> None:
        super().__init__(f"past the log's retention: the {topic} topic no longer holds {needed}")
