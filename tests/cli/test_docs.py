"""The examples in the docs run, and the pages show what they print."""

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


@pytest.mark.parametrize("page", ["README.md", "docs/guide.md", "samples/README.md"])
def test_shell_examples_run(page):
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    script = "".join(blocks(page, "sh"))
    subprocess.run(["bash", "-eo", "pipefail", "-c", script], env=ENVIRONMENT | path, check=True)


def test_the_python_example_runs(capsys):
    exec(blocks("docs/guide.md", "python")[0], {})
    assert capsys.readouterr().out.startswith("counts ")


@pytest.mark.parametrize(("page", "sample"), [("README.md", "heartbeat"), ("docs/guide.md", "ecg")])
def test_a_page_shows_the_real_summary(page, sample):
    shown = run("denoise", f"samples/{sample}.csv", "-o", "clean.csv").stderr
    (documented,) = blocks(page, "text")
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


def test_the_guide_quotes_the_real_methods_sentence():
    options = ("--remove", "hum", "--resolution", 0.02, "--report", "report.jsonl")
    run("denoise", "samples/ecg.csv", *options)
    quoted = re.findall(r"^> (.*)", (ROOT / "docs/guide.md").read_text("utf-8"), re.MULTILINE)
    assert " ".join(quoted) == "{name}: {methods}".format(**report()[0])


def test_every_link_between_the_pages_has_its_target():
    def anchors(page):
        titles = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}

    pages = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), ROOT / "samples/README.md"]
    links = [
        (page.parent / path if path else page, anchor)
        for page in pages
        for path, anchor in re.findall(r"\]\(([\w./]*)#?([\w-]*)\)", page.read_text("utf-8"))
    ]
    broken = [(p, a) for p, a in links if not p.exists() or (a and a not in anchors(p))]
    assert len(links) > 30 and broken == []
