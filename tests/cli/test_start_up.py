"""What a run does before, and instead of, any denoising."""

import subprocess
import sys
from pathlib import Path

import pytest
from support import run, table_text, wave, write

ON_DEMAND = {"pywt", "numpy.ma", "matplotlib", "soundfile", "blockshrink.estimator.derivative"}


@pytest.mark.parametrize("rows", [400, 5000])
def test_a_plain_run_imports_nothing_slow_that_it_does_not_need(rows):
    write("in.csv", table_text(wave(rows)))
    command = ["-X", "importtime", "-m", "blockshrink", "denoise", "in.csv", "-o", "out.csv"]
    done = subprocess.run([sys.executable, *command], capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "blockshrink.estimator.stream" in imported
    assert not imported & ON_DEMAND


def test_joint_copies_a_table_that_has_no_signal():
    write("in.csv", "time,id\n" + "".join(f"{k},{k + 7}\n" for k in range(100)))
    run("denoise", "in.csv", "-o", "out.csv", "--joint")
    assert Path("out.csv").read_bytes() == Path("in.csv").read_bytes()
