"""--config, for every command that takes it."""

from collections.abc import Callable
from pathlib import Path

import click

from berth.config.model import Config
from berth_cli.flags import BadInput
from berth_cli.text import printable


def _note(notice: str) -> None:
    click.echo(f"Note: {printable(notice)}", err=True)


def read_config(file: Path | None, name: str | None = None, tell: Callable[[str], object] = _note) -> Config:
    """`tell` is given each setting that has no effect."""
    from berth.config.file import ConfigError, load_config  # Most plans and replays can start without it.

    try:
        config, notices = load_config(file, name)
    except ConfigError as error:
        raise BadInput(str(error)) from None
    for notice in notices:
        tell(notice)
    return config
