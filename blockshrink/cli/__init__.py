"""The command line: build the program, run it, and turn its failures into exit statuses."""

import io
import sys
from importlib import import_module
from typing import Annotated

import typer

from blockshrink.cli.interruption import handle_signals, run_clean_ups
from blockshrink.cli.terminal import complain, explain
from blockshrink.errors import DataError, SettingsError
from blockshrink.version import __version__

COMMANDS = {
    "denoise": "denoise",
    "check": "check",
    "compare": "studies",
    "generate": "generate",
    "simulate": "studies",
    "minimax": "studies",
}
"""Each is a function, in the module that is named beside it."""
FAILED, MISUSED = 1, 2


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"blockshrink {__version__}")
        raise typer.Exit


def _program(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Remove the noise from 1-D signals in tables, arrays and sound, with no tuning.

    \b
    blockshrink denoise in.csv -o out.csv
    blockshrink generate doppler | blockshrink denoise > clean.csv
    """


def build(arguments: list[str]) -> typer.Typer:
    """The program. If the arguments name a command, the rest is left out to start sooner."""
    named = [name for name in COMMANDS if name in arguments[:1]]
    app = typer.Typer(
        callback=_program,
        no_args_is_help=True,
        add_completion=not named,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for name in named or COMMANDS:
        app.command(name)(getattr(import_module(f"{__name__}.{COMMANDS[name]}"), name))
    return app


def run(app: typer.Typer) -> None:
    """Run a command, and turn each expected failure into one line and an exit status."""
    handle_signals()
    if isinstance(sys.stdout, io.TextIOWrapper):  # a pipe on Windows cannot carry every letter
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        # Globs are expanded later, where the folders that they name can be kept.
        app(prog_name="blockshrink", windows_expand_args=False)
    except (SettingsError, DataError, OSError, MemoryError) as error:
        complain(explain(error))
        sys.exit(MISUSED if isinstance(error, SettingsError) else FAILED)
    finally:
        run_clean_ups()
