"""How options are declared. Light enough for `berth plan`, which must start quickly."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click
from click.core import ParameterSource

from berth_cli.text import printable

Command = TypeVar("Command", bound=Callable[..., Any])

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
FORMATS = click.Choice(["text", "json"])


class BadInput(click.ClickException):
    """One message that names the cause. It may quote the input, control characters and all."""

    exit_code = 2

    def format_message(self) -> str:
        return printable(self.message)


class _NeverEmpty(click.Option):
    """An empty value is a shell variable left unset. It would mean another log, or every address."""

    def type_cast_value(self, ctx: click.Context, value: Any) -> Any:
        if value == "":
            raise click.BadParameter("should not be empty", ctx, self)
        return super().type_cast_value(ctx, value)


def option(flag: str, *names: str, **settings: Any) -> Callable[[Command], Command]:
    """An option that also comes from its BERTH_* variable. Help shows one that is not named after the flag."""
    variable = "BERTH_" + flag.removeprefix("--").replace("-", "_").upper()
    usual = {"envvar": variable, "show_envvar": "envvar" in settings, "show_default": True}
    return click.option(flag, *names, cls=_NeverEmpty, **usual | settings)


def typed(name: str) -> bool:
    """Whether this parameter of the running command came from the command line, and not from a variable."""
    return click.get_current_context().get_parameter_source(name) is ParameterSource.COMMANDLINE


def must_be_new(file: Path) -> None:
    if file.exists():
        raise BadInput(f"{file} exists already: remove it, or choose another name")


output_option = option("--output", "-o", default="text", type=FORMATS, help="The format.")
kubeconfig_option = option(
    "--kubeconfig", type=FILE, help="[default: $KUBECONFIG, ~/.kube/config, or the pod's own account]"
)
context_option = option("--context", help="The kubeconfig context to use.")
