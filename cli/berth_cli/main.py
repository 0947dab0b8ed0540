"""The `berth` command. A subcommand is imported only when used, so `berth plan` never loads a network client."""

import pkgutil

import click

_COMMANDS = {
    "run": "berth_cli.live.commands:run",
    "serve": "berth_cli.live.commands:serve",
    "plan": "berth_cli.plan.command:plan",
    "why": "berth_cli.why.command:why",
    "replay": "berth_cli.replay.command:replay",
    "export": "berth_cli.export:export",
    "tail": "berth_cli.tail:tail",
    "status": "berth_cli.status:status",
    "console": "berth_cli.console:console",
}


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return pkgutil.resolve_name(_COMMANDS[cmd_name]) if cmd_name in _COMMANDS else None


@click.group(
    cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}
)
@click.version_option(package_name="berth-scheduler")
def berth() -> None:
    """A Kubernetes scheduler that places pods in batches. Every option also comes from a BERTH_* variable."""
