"""The real deciding stages with inline stages among them, on a fake clock."""

from berth.config.model import DEFAULT_WEIGHTS, Profile
from berth.extend import InlineStage
from berth.extend.judging import Judging
from tests.stages import harness


def policy(judge, name="policy"):
    return type("Policy", (InlineStage,), {"name": name, "judge": staticmethod(judge)})()


class Stack(harness.Stack):
    """`inline` holds the copies that are up. Every policy given is listed in the profile."""

    def __init__(self, *facts, policies, weight=1):
        self.inline = []
        names = tuple(each.name for each in policies)
        super().__init__(
            *facts,
            profile=Profile(inline_stages=names, weights=DEFAULT_WEIGHTS | dict.fromkeys(names, weight)),
        )
        for each in policies:
            self.bring_up(each)

    def bring_up(self, each):
        self.inline.append(self.started(Judging(each)))
        return self.inline[-1]

    def publish(self, writer, *events):
        for event in events:
            super().publish(writer, event)
            for stage in self.inline:
                if writer.writes in stage.reads:
                    stage.handle(event, len(self.log[writer.writes]) - 1, self.now)

    def drain(self, stage):
        spoke = [self.drain(each) for each in self.inline] if stage is self.assigner else []
        return super().drain(stage) + [event for events in spoke for event in events]

    def up_to_the_assigner(self):
        """Let opinions be written without the assigner acting on them."""
        for stage in (self.watcher, self.sorter, self.scorer, *self.inline):
            self.drain(stage)

    def message(self, name):
        return self.pod(name).waiting.message
