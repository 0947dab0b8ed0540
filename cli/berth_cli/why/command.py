"""`berth why`."""

import gc
import sys
from functools import partial

import click
import orjson

from berth.explain import BadQuestion, Question, explain
from berth_cli.flags import BadInput, option, output_option
from berth_cli.options import Target, with_target
from berth_cli.past import read_log
from berth_cli.why.text import as_text


@click.command()
@click.argument("name", metavar="POD|KIND/NAME")
@option(
    "--namespace",
    "-n",
    default="default",
    help="Unless given as NAMESPACE/POD. The kubeconfig's is not used.",
)
@output_option
@with_target
def why(target: Target, name: str, namespace: str, output: str) -> None:
    """Say why a pod is pending, or why its node won.

    KIND is deploy, sts, rs, ds or job. Exits with 1 if the log does not know the name, 2 if it cannot be read.
    """
    try:
        question = Question.parse(name, namespace)
    except BadQuestion as error:
        raise BadInput(str(error)) from None
    told = read_log(target, partial(explain, question=question))
    click.echo(orjson.dumps(told, option=orjson.OPT_INDENT_2) if output == "json" else as_text(told))
    # Spares the interpreter a walk over every pod on its way out.
    gc.freeze()
    sys.exit(1 if told.state == "unknown" else 0)
