"""Gives a command one option for each field that `query/options.py` declares."""

from collections.abc import Callable
from inspect import Parameter
from typing import Annotated

import typer

from deixis.cli.option_groups import with_option_group
from deixis.query.options import HIT_OPTIONS, HitOptions


def with_hit_options(command: Callable[..., None]) -> Callable[..., None]:
    """Return the command with those options in place of its keyword parameter `options`."""
    parameters = [
        Parameter(
            name,
            Parameter.KEYWORD_ONLY,
            default=default,
            annotation=Annotated[kind, typer.Option(f"--{name}", help=description)],
        )
        for name, (kind, description, default) in HIT_OPTIONS.items()
    ]
    return with_option_group(command, "options", HitOptions, parameters)
