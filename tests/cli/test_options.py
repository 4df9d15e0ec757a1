"""What holds for the options of every command."""

import pytest
from typer.core import TyperOption
from typer.main import get_command
from typer.testing import CliRunner

from deixis.cli.app import app
from deixis.errors import UsageError

SINGLE = [
    (name, option.opts[0])
    for name, command in get_command(app).commands.items()
    for option in command.params
    if isinstance(option, TyperOption) and not option.multiple and not option.is_flag
]


def invoke(*arguments):
    return CliRunner().invoke(app, arguments, catch_exceptions=False)


def test_no_command_drops_a_repeated_option():
    assert ("search", "--folder") in SINGLE
    for command, option in SINGLE:
        with pytest.raises(UsageError, match=f"{option}.* is given 2 times"):
            invoke(command, option, "1", option, "2")


@pytest.mark.parametrize(
    "arguments", [["search", "a", "-k5", "-k", "6"], ["export", "--out=a", "--vectors", "--no-vectors"]]
)
def test_other_spellings_are_repeats_too(arguments):
    with pytest.raises(UsageError, match="is given 2 times"):
        invoke(*arguments)
