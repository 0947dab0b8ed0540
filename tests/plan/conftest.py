import orjson
import pytest
import yaml
from click.testing import CliRunner

from berth_cli.plan.command import plan


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs the command in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def invoke(*arguments, **options):
        return CliRunner().invoke(plan, list(map(str, arguments)), catch_exceptions=False, **options)

    return invoke


@pytest.fixture
def placed(run):
    """Runs the command and returns the node of each placed pod, by key."""

    def invoke(*arguments, **options):
        result = run("-o", "json", *arguments, **options)
        assert result.exit_code == 0, result.stderr
        placements = orjson.loads(result.stdout)["placements"]
        return {f"{pod['namespace']}/{pod['name']}": pod["node"] for pod in placements}

    return invoke


@pytest.fixture
def save(tmp_path):
    """Writes documents as YAML, or bytes as they are, and returns the name."""

    def write(name, *documents):
        file = tmp_path / name
        file.parent.mkdir(parents=True, exist_ok=True)
        is_raw = documents and isinstance(documents[0], bytes)
        file.write_bytes(documents[0] if is_raw else yaml.safe_dump_all(documents).encode())
        return name

    return write
