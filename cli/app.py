"""The `deixis` command. Commands import what they need when they run, so that `--help` is instant."""

import sys

import typer

from deixis.cli.commands import (
    annotate,
    batch,
    check,
    check_node,
    duplicates,
    export,
    ground,
    index,
    parse,
    search,
    serve,
    status,
    teach,
    templates,
    train,
    upkeep,
)
from deixis.cli.output.terminal import log_to_stderr
from deixis.cli.repeated_options import NoRepeatsGroup
from deixis.errors import DeixisError, UsageError

app = typer.Typer(
    cls=NoRepeatsGroup,
    help="Spatial photo search: ask what is where, get photos and boxes.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
app.command()(index.index)
app.command()(search.search)
app.command()(serve.serve)
app.command()(batch.batch)
app.command()(annotate.annotate)
app.command()(ground.ground)
app.command()(ground.describe)
app.command()(parse.parse)
app.command()(teach.teach)
app.command()(duplicates.duplicates)
app.command()(status.status)
app.command()(check.check)
app.command()(check_node.check_node)
app.command()(export.export)
app.command()(train.train)
app.command()(train.untrain)
app.command("eval")(train.evaluate)
app.command()(templates.templates)
app.command()(upkeep.backup)
app.command()(upkeep.prepare)
app.command()(upkeep.relocate)
app.command()(upkeep.remove)


def main() -> None:
    log_to_stderr()
    try:
        app()
    except DeixisError as error:
        print(f"deixis: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, UsageError) else 1)
