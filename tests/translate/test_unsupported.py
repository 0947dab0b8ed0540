from pathlib import Path

import pytest

from berth.manifest.documents import load_documents
from berth_watcher.translate.pods import read_pod
from tests.translate.builders import spec_of

PODS = load_documents(Path(__file__).with_name("unsupported.yaml").read_bytes())


@pytest.mark.parametrize("pod", PODS, ids=lambda pod: pod["metadata"]["name"])
def test_field_is_named(pod):
    assert read_pod(pod).spec.unsupported == (pod["metadata"]["annotations"]["expect"],)


@pytest.mark.parametrize(
    "spec",
    [{"resourceClaims": []}, {"workloadRef": None}, {"hostNetwork": True}, {"hostUsers": False}],
    ids=str,
)
def test_field_that_asks_for_nothing_is_not(spec):
    assert spec_of(**spec).unsupported == ()
