"""The command line: one module for each command, and what they share."""

import signal
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from blockshrink.cli.commands import compare, denoise, generate, minimax, simulate
from blockshrink.cli.messages import complain, explain
from blockshrink.cli.running.files import abandon
from blockshrink.errors import DataError, SettingsError

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
COMMANDS: dict[str, Callable[..., None]] = {
    "denoise": denoise.denoise,
    "compare": compare.compare,
    "generate": generate.generate,
    "simulate": simulate.simulate,
    "minimax": minimax.minimax,
}


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"blockshrink {version('blockshrink')}")
        raise typer.Exit


@app.callback()
def _program(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Remove the noise from 1-D signals in CSV, NPY and WAV files, with no tuning.

    \b
    blockshrink denoise in.csv -o out.csv
    blockshrink generate doppler | blockshrink denoise > clean.csv
    """


def run() -> None:
    """Run a command, and turn each expected failure into one line and an exit status."""
    signal.signal(signal.SIGTERM, abandon)
    named = [name for name in COMMANDS if name in sys.argv[1:2]]
    for name in named or COMMANDS:  # building a command takes time, so only the one in use is
        app.command(name)(COMMANDS[name])
    try:
        app(prog_name="blockshrink")
    except (SettingsError, DataError, OSError, MemoryError) as error:
        complain(explain(error))
        sys.exit(2 if isinstance(error, SettingsError) else 1)
