"""The examples in the docs run, and the README shows what they print."""

import inspect
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import ENVIRONMENT, ROOT, report, run

from blockshrink import denoise

NUMBER = r"\d+(?:\.\d+)?"


def blocks(page, language):
    found = re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)
    assert found
    return found


@pytest.fixture(autouse=True)
def samples(in_scratch_folder):
    shutil.copytree(ROOT / "samples", "samples")


@pytest.mark.parametrize(
    "page", ["README.md", "docs/recipes.md", "docs/measuring.md", "samples/README.md"]
)
def test_shell_examples_run(page):
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    script = "".join(blocks(page, "sh"))
    subprocess.run(["bash", "-eo", "pipefail", "-c", script], env=ENVIRONMENT | path, check=True)


def test_the_python_example_runs(capsys):
    exec(blocks("README.md", "python")[0], {})
    assert capsys.readouterr().out.startswith("counts ")


def test_the_readme_shows_the_real_summary():
    shown = run("denoise", "samples/heartbeat.csv", "-o", "clean.csv").stderr
    (documented,) = blocks("README.md", "text")
    assert re.sub(NUMBER, "#", shown) == re.sub(NUMBER, "#", documented)
    # Last digits may differ between processors.
    ours, its = ([*map(float, re.findall(NUMBER, text))] for text in (shown, documented))
    assert ours == pytest.approx(its, rel=0.05)


def test_the_reference_covers_every_option_argument_and_report_key():
    usage = run("denoise", "--help").stdout.decode()
    run("denoise", "samples/heartbeat.csv", "--report", "report.jsonl")
    wanted = re.findall(r"--[a-z-]+", usage) + [f"`{key}`" for key in report()[0]]
    wanted += [f"{name}=" for name in [*inspect.signature(denoise).parameters][1:]]
    reference = (ROOT / "docs/reference.md").read_text("utf-8")
    assert [name for name in wanted if name not in reference] == []
