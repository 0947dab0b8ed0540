import json

import pytest

from berth.config.file import ConfigError, load_config
from berth.config.model import DEFAULT_WEIGHTS, Profile
from berth.config.plugins import PLUGINS
from berth.rules.advice import UNJUDGED
from berth_cli.live.stack import STAGES
from tests.config.cases import HEADER, args, choose, plugins


@pytest.fixture
def load(tmp_path):
    def load(fields):
        (tmp_path / "scheduler.yaml").write_text(json.dumps(HEADER | fields))
        return load_config(tmp_path / "scheduler.yaml", None)[0].profiles["default-scheduler"]

    return load


def listing(*stages):
    return args("InlineStages", stages=list(stages))


def test_stages_keep_their_order_and_weigh_one_unless_told(load):
    assert load(listing({"name": "quota"}, {"name": "cheaper-nodes", "weight": 5})) == Profile(
        inline_stages=("quota", "cheaper-nodes"), weights=DEFAULT_WEIGHTS | {"quota": 1, "cheaper-nodes": 5}
    )


def test_no_name_of_a_rule_or_a_built_in_stage_and_nothing_unfit_for_a_group(load):
    for name in [*PLUGINS, UNJUDGED, *STAGES, "", "a.b", "a/b", "-a", "a-", "a\n", "a" * 64]:
        with pytest.raises(ConfigError, match=r"pluginConfig\[0\].args.stages\[0\].name"):
            load(listing({"name": name}))


@pytest.mark.parametrize(
    ("fields", "says"),
    [
        (listing({"name": "a"}, {"name": "a"}), "lists a name twice"),
        (listing({"name": "a", "weight": 0}), r"stages\[0\].weight"),
        (listing({"name": "a", "wieght": 2}), "wieght"),
        (args("InlineStages"), "args.stages"),
        (plugins(multiPoint=choose(on=["InlineStages"])), "InlineStages is set in pluginConfig alone"),
    ],
)
def test_refused(load, fields, says):
    with pytest.raises(ConfigError, match=says):
        load(fields)
