"""What differs between shells, installers and operating systems."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from support import COMMAND, ENVIRONMENT, run, table_text, wave, write

from blockshrink.cli import build
from blockshrink.cli import run as run_here
from blockshrink.cli.delivery import check_figure
from blockshrink.cli.plan import find_inputs
from blockshrink.cli.workers import process_map
from blockshrink.errors import SettingsError


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("den", ["denoise"]),
        ("denoise --skip-e", ["--skip-existing"]),
        ("denoise in.csv --noise co", ["colored", "counts"]),
        ("denoise --remove hum,", ["hum,spikes"]),
        ("generate dop", ["doppler"]),
    ],
)
def test_the_shell_is_offered_commands_options_and_values(typed, offered):
    asking = {
        "_BLOCKSHRINK_COMPLETE": "complete_bash",
        "COMP_WORDS": f"blockshrink {typed}",
        "COMP_CWORD": str(len(typed.split())),
    }
    done = subprocess.run(COMMAND, env=ENVIRONMENT | asking, capture_output=True, text=True)
    assert done.stdout.split() == offered


def test_help_names_the_way_to_install_completion():
    assert b"--install-completion" in run("--help").stdout


def test_the_hint_for_matplotlib_suits_each_installer(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(SettingsError, match=r"pip install matplotlib.*pipx inject.*uv pip install"):
        check_figure(Path("plot.png"))


def test_a_glob_keeps_its_folders_where_the_shell_does_not_expand_it(monkeypatch):
    class Windows:
        name = "nt"

        def __getattr__(self, name):
            return getattr(os, name)

    for name in ("runs/a.csv", "runs/day/a.csv"):
        write(name, table_text(wave(50)))
    arguments = ["denoise", "runs/**/*.csv", "--out-dir", "clean", "-j", "1", "-q"]
    monkeypatch.setattr("typer.core.os", Windows())
    monkeypatch.setattr("blockshrink.cli.handle_signals", lambda: None)
    monkeypatch.setattr(sys, "argv", ["blockshrink", *arguments])
    monkeypatch.setattr(sys, "excepthook", sys.excepthook)
    with pytest.raises(SystemExit) as ended:
        run_here(build(arguments))
    assert ended.value.code == 0 and Path("clean/day/a.csv").exists()


def test_the_single_quotes_that_cmd_passes_on_are_dropped(monkeypatch):
    write("runs/day/a.csv", "")
    monkeypatch.setattr(sys, "platform", "win32")
    assert list(find_inputs(["'runs/**/*.csv'"], []).files.values()) == [Path("day/a.csv")]


def test_windows_gets_no_more_workers_than_it_can_wait_for(monkeypatch):
    def pool(jobs, *_):
        raise LookupError(jobs)

    monkeypatch.setattr("concurrent.futures.process.ProcessPoolExecutor", pool)
    monkeypatch.setattr(sys, "platform", "win32")
    with pytest.raises(LookupError, match="61"), process_map(abs, [], 128):
        pass
