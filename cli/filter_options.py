"""Gives a command one option for each filter that `indexer/store/filters.py` declares."""

from collections.abc import Callable
from functools import wraps
from inspect import Parameter, Signature, signature
from typing import Annotated, Any

import typer

from deixis.indexer.store.filters import FILTERS, Filter, Filters


def with_filter_options(command: Callable[..., None]) -> Callable[..., None]:
    """Return the command with the filters' options in place of its keyword parameter `filters`."""

    @wraps(command)
    def run(**options: Any) -> None:
        filters = Filters(**{name: options.pop(name) for name in FILTERS})
        command(filters=filters, **options)

    own = [parameter for parameter in signature(command).parameters.values() if parameter.name != "filters"]
    parameters = [*own, *(_option(name, declared) for name, declared in FILTERS.items())]
    # Typer reads a command's options from these two attributes.
    run.__dict__["__signature__"] = Signature(parameters)
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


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
