"""The examples in the docs run, and the README shows what they print."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import ENVIRONMENT, ROOT, run


def blocks(page, language):
    found = re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)
    assert found
    return found


@pytest.fixture(autouse=True)
def samples(in_scratch_folder):
    shutil.copytree(ROOT / "samples", "samples")


@pytest.mark.parametrize("page", ["README.md", "docs/recipes.md", "samples/README.md"])
def test_shell_examples_run(page):
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    script = "".join(blocks(page, "sh"))
    subprocess.run(["bash", "-eo", "pipefail", "-c", script], env=ENVIRONMENT | path, check=True)


def test_the_python_example_runs(capsys):
    exec(blocks("README.md", "python")[0], {})
    assert capsys.readouterr().out.startswith("counts ")


def test_the_readme_shows_the_real_summary():
    shown = run("denoise", "samples/heartbeat.csv", "-o", "clean.csv").stderr
    # Last digits, and so the order of small weights, may differ between processors.
    ours, documented = (
        re.findall("[A-Za-z]+", re.sub("(?s)%.*%", "", each))
        for each in (shown, *blocks("README.md", "text"))
    )
    assert ours == documented
