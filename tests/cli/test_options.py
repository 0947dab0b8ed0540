"""What the commands share: options, their variables, and the ordinary mistakes with them."""

from pathlib import Path

import click
import pytest
from click.testing import CliRunner

from berth_cli.main import berth
from berth_cli.options import with_target

RECORDED = str(Path(__file__).parents[1] / "history/fixtures/0.1.0.berth")
BOTH = {"BERTH_KAFKA": "broker:1", "BERTH_LOG": "variable.db"}


@click.command()
@with_target
def where(target):
    click.echo(f"{target.kafka and target.kafka.servers} {target.log_file}")


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        (["--kafka", "broker:2"], "broker:2 None"),
        (["--log", "flag.db"], "None flag.db"),
        ([], "give BERTH_KAFKA or BERTH_LOG, not both"),
        (["--kafka", "broker:2", "--log", "flag.db"], "give --kafka or --log, not both"),
    ],
)
def test_a_flag_chooses_the_log_whatever_the_variables_say(arguments, says):
    assert says in CliRunner().invoke(where, arguments, env=BOTH).output


@pytest.mark.parametrize(
    "words", ["status --kafka", "status --log", "why web -n", "console --host", "run --http-host"]
)
def test_an_empty_value_is_refused(words):
    result = CliRunner().invoke(berth, [*words.split(), ""])
    assert result.exit_code == 2
    assert "should not be empty" in result.stderr


@pytest.mark.parametrize("name", berth.list_commands(None))
def test_every_option_has_a_variable(name):
    options = [each for each in berth.get_command(None, name).params if isinstance(each, click.Option)]
    assert options
    assert [each.name for each in options if not (each.envvar or "").startswith("BERTH_")] == []


def test_a_reader_with_no_kubeconfig_is_told_of_the_other_ways(tmp_path):
    env = {"KUBECONFIG": str(tmp_path / "none"), "KUBERNETES_SERVICE_HOST": None}
    result = CliRunner().invoke(berth, ["status"], env=env)
    assert result.exit_code == 2
    assert "give --log or --kafka" in result.stderr
    assert "no kubeconfig at" in result.stderr


def test_tail_says_when_nothing_matches():
    result = CliRunner().invoke(berth, ["tail", "decisions", "--pod", "nobody", "--log", RECORDED])
    assert (result.exit_code, result.stdout, result.stderr) == (0, "", "No record of decisions matches.\n")


def test_a_message_cannot_drive_the_terminal(tmp_path):
    result = CliRunner().invoke(berth, ["status", "--log", str(tmp_path / "\x1b[2J")], color=True)
    assert "\\x1b[2J" in result.stderr
