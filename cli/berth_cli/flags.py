"""How options are declared. Light enough for `berth plan`, which must start quickly."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

Command = TypeVar("Command", bound=Callable[..., Any])

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


class BadInput(click.ClickException):
    exit_code = 2


def option(flag: str, *names: str, **settings: Any) -> Callable[[Command], Command]:
    """An option that also comes from its BERTH_* variable."""
    variable = "BERTH_" + flag.removeprefix("--").replace("-", "_").upper()
    return click.option(flag, *names, envvar=variable, show_default=True, **settings)


output_option = option("--output", "-o", default="text", type=click.Choice(["text", "json"]))
kubeconfig_option = option(
    "--kubeconfig", type=FILE, help="[default: $KUBECONFIG, ~/.kube/config, or the pod's own account]"
)
context_option = option("--context", help="The kubeconfig context to use.")
