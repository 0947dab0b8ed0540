"""Add a stage to Berth without touching its code. `berth_cli.extend.main` makes a command of one."""

from berth.events import Topic
from berth.extend.inline import InlineStage, Verdict
from berth.extend.nodes import Nodes
from berth.extend.observer import Observed, Observer
from berth.facts.cluster import Node
from berth.facts.pods import Pod

__all__ = ["InlineStage", "Node", "Nodes", "Observed", "Observer", "Pod", "Topic", "Verdict"]
