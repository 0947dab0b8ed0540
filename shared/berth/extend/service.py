"""Put either kind of added stage under the runner's care."""

from functools import partial

from berth.config.stage_names import check_stage_name
from berth.extend.inline import InlineStage
from berth.extend.judging import Judging
from berth.extend.observer import Observer
from berth.extend.observing import Observing
from berth.runner.service import Service, Supervised


def service_for(stage: InlineStage | Observer) -> Supervised:
    """The one stage object serves through every rebuild. Raises ValueError if it is declared wrongly."""
    kind = type(stage).__name__
    try:
        check_stage_name(getattr(stage, "name", ""))
    except ValueError as error:
        raise ValueError(f"{kind}.name: {error}") from None
    if isinstance(stage, InlineStage):
        return Service(partial(Judging, stage), Judging.accompany)
    topics = getattr(stage, "topics", ())
    if not topics or isinstance(topics, str):
        raise ValueError(f"{kind}.topics: should be a list of topics, such as [Topic.DECISIONS]")
    return Observing(stage)
