"""Gives a command one option for each filter that `indexer/store/filters.py` declares."""

import os
from collections.abc import Callable, Sequence
from inspect import Parameter
from typing import Annotated

import typer

from deixis.cli.option_groups import with_option_group
from deixis.cli.output.terminal import say
from deixis.indexer.store.filters import FILTERS, Filter, Filters


def with_filter_options(command: Callable[..., None]) -> Callable[..., None]:
    """Return the command with the filters' options in place of its keyword parameter `filters`."""
    parameters = [_option(name, declared) for name, declared in FILTERS.items()]
    return with_option_group(command, "filters", Filters, parameters)


def say_if_none_passes(indexes: Sequence[str | os.PathLike[str]], filters: Filters) -> None:
    """Say why, if the filters leave no photo of the indexes."""
    from deixis.indexer.browsing.catalogue import explain_no_match
    from deixis.indexer.store.reader import Store

    if reason := explain_no_match([Store.open(folder) for folder in indexes], filters):
        say(reason)


def _option(name: str, declared: Filter) -> Parameter:
    def parse(text: str) -> object:
        try:
            return declared.parse(text)
        except ValueError as error:
            raise typer.BadParameter(str(error)) from None

    option = typer.Option(
        metavar=declared.metavar, help=declared.help, parser=parse, rich_help_panel="Filters"
    )
    return Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[str | None, option])
