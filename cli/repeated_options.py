"""Refuses an option that is given twice, since the parser would silently keep only its last value."""

from collections import Counter
from typing import Any

from typer.core import TyperGroup, TyperOption

from deixis.errors import UsageError


class NoRepeatsGroup(TyperGroup):
    """Checks the arguments of whichever command is run. Options that take a list may be repeated."""

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        name, command, arguments = super().resolve_command(ctx, args)
        if command and not ctx.resilient_parsing:  # which is set while the shell completes a line
            # A lenient parse: other mistakes are left for the real one to report.
            trial = command.context_class(command, parent=ctx, resilient_parsing=True)
            _, _, given = command.make_parser(trial).parse_args(list(arguments))
            for option, times in Counter(given).items():
                if times > 1 and isinstance(option, TyperOption) and _keeps_only_the_last(option):
                    names = "/".join([*option.opts, *option.secondary_opts])
                    raise UsageError(f"{names} is given {times} times, and `deixis {name}` takes it once")
        return name, command, arguments


def _keeps_only_the_last(option: TyperOption) -> bool:
    """Return whether repeating an option loses a value. A flag with no opposite loses none."""
    return not option.multiple and (not option.is_flag or bool(option.secondary_opts))
