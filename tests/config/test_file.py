import json

import pytest
import yaml

from berth.config.file import MAX_BYTES, ConfigError, load_config
from berth.config.model import Config, Profile
from tests.config.cases import ARGS, HEADER, INVALID, PROFILES, args, choose, plugins
from tests.translate.builders import table


@pytest.fixture
def path(tmp_path):
    return tmp_path / "scheduler.yaml"


@pytest.fixture
def load(path):
    def load(fields, name=None):
        path.write_text(json.dumps(HEADER | fields))
        return load_config(path, name)

    return load


@pytest.mark.parametrize(("name", "served"), [(None, "berth"), ("mine", "mine")])
def test_no_file(name, served):
    assert load_config(None, name) == (Config({served: Profile()}), [])


@pytest.mark.parametrize(("fields", "expected"), **table(PROFILES))
def test_profile(load, fields, expected):
    assert load(fields)[0] == Config({"default-scheduler": expected})


def test_several_profiles_and_shared_settings(load):
    fields = {
        "profiles": [{"schedulerName": "a"}, {"schedulerName": "b", "plugins": {"score": choose(off=["*"])}}],
        "podInitialBackoffSeconds": 2,
        "podMaxBackoffSeconds": 20,
        "leaderElection": {"resourceName": "lease", "resourceNamespace": "ops"},
    }
    assert load(fields, "b") == (
        Config({"a": Profile(), "b": Profile(weights={})}, 2, 20, "lease", "ops"),
        [],
    )


def test_a_lone_nameless_profile_takes_the_given_name(load):
    assert list(load({"profiles": [{}]}, "mine")[0].profiles) == ["mine"]


def test_a_name_the_file_contradicts(load):
    with pytest.raises(ConfigError, match="--name is mine, but the profiles are for theirs"):
        load({"profiles": [{"schedulerName": "theirs"}]}, "mine")


CANNOT_HONOUR = {
    "extender": (
        {"extenders": [{"urlPrefix": "https://me:secret@gpu.example/share?token=secret"}]},
        "extenders[0]: Berth cannot call the extender gpu.example/share",
    ),
    "arguments of an unknown plugin": (
        args("Trimaran"),
        "profiles[0].pluginConfig[0].name: Berth has no plugin Trimaran",
    ),
    "volumes picked but not bound": (
        plugins(preBind=choose(off=["*"])),
        "profiles[0].plugins: VolumeBinding cannot be turned off at preBind",
    ),
    "negative weight": (
        plugins(score=choose([("ImageLocality", -1)])),
        "profiles[0].plugins.score.enabled[0].weight: should be greater",
    ),
}


@pytest.mark.parametrize(("fields", "message"), **table(INVALID | CANNOT_HONOUR))
def test_refused(load, path, fields, message):
    with pytest.raises(ConfigError) as caught:
        load(fields)
    assert str(caught.value).startswith(f"{path}: {message}")
    assert "secret" not in str(caught.value)


NO_EFFECT = {
    "parallelism": {"parallelism": 32},
    "percentageOfNodesToScore": {"percentageOfNodesToScore": 0},
    "profiles[0].percentageOfNodesToScore": {"profiles": [{"percentageOfNodesToScore": 50}]},
    "clientConnection": {"clientConnection": {"kubeconfig": "scheduler.conf", "qps": 100}},
    "enableProfiling": {"enableProfiling": False},
    "leaderElection.leaderElect": {"leaderElection": {"leaderElect": False}},
    "leaderElection.retryPeriod": {"leaderElection": {"retryPeriod": "1m0.5s"}},
    f"{ARGS}.filterTimeout": args("DynamicResources", filterTimeout="10s"),
    f"{ARGS}.shape": args("VolumeBinding", shape=[{"utilization": 0, "score": 10}]),
    "profiles[0].pluginConfig[0]": args("NodePorts"),
    "profiles[0].plugins.score.disabled[0]": plugins(score=choose(off=["ImageLocallity"])),
    "profiles[0].plugins.score: VolumeBinding": plugins(score=choose(["VolumeBinding"])),
    "profiles[0].plugins: turning NodeAffinity off at preScore": plugins(
        preScore=choose(off=["NodeAffinity"])
    ),
    "profiles[0].plugins: turning SchedulingGates off at preEnqueue": plugins(preEnqueue=choose(off=["*"])),
    "profiles[0].plugins: turning DynamicResources off at filter": plugins(
        multiPoint=choose(off=["DynamicResources"])
    ),
}


@pytest.mark.parametrize("setting", NO_EFFECT)
def test_one_notice_for_a_setting_with_no_effect(load, path, setting):
    config, [notice] = load(NO_EFFECT[setting])
    assert notice.startswith(f"{path}: {setting} has no effect: ")
    assert config == Config({"default-scheduler": Profile()})


def test_saved_on_windows(path):
    fields, expected = PROFILES["bin packing"]
    path.write_text(yaml.dump(HEADER | fields, explicit_start=True), encoding="utf-16", newline="\r\n")
    assert load_config(path, "a") == (Config({"a": expected}), [])


UNUSABLE = {
    "missing": (None, "No such file"),
    "empty": ("", "has 0 documents"),
    "two documents": ("a: 1\n---\nb: 2", "has 2 documents"),
    "a list": ("[]", "should be a mapping"),
    "duplicate key": ("profiles: []\nprofiles: []", "line 2: the key 'profiles' appears twice"),
    "huge": ("#" * (MAX_BYTES + 1), "is larger than"),
}


@pytest.mark.parametrize(("text", "problem"), **table(UNUSABLE))
def test_unusable_file(path, text, problem):
    if text is not None:
        path.write_text(text)
    with pytest.raises(ConfigError, match=f"scheduler.yaml: .*{problem}"):
        load_config(path, None)
