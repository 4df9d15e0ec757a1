"""Lets a command take several options as one value."""

from collections.abc import Callable, Sequence
from functools import wraps
from inspect import Parameter, Signature, signature
from typing import Any


def with_option_group(
    command: Callable[..., None], name: str, build: Callable[..., object], group: Sequence[Parameter]
) -> Callable[..., None]:
    """Return the command with the options of `group` in place of its keyword parameter `name`.

    That parameter is given what `build` returns for the options' values.
    """

    @wraps(command)
    def run(**options: Any) -> None:
        value = build(**{parameter.name: options.pop(parameter.name) for parameter in group})
        command(**{name: value}, **options)

    parameters = [*(each for each in signature(command).parameters.values() if each.name != name), *group]
    # Typer reads a command's options from these two attributes.
    run.__dict__["__signature__"] = Signature(parameters)
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run
