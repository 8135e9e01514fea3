import re
from pathlib import Path

import numpy as np
import pytest
from support import ENVIRONMENT, ROOT, run, table_text, wave, write


def labels(name):
    """An SVG names each label in a comment beside its outline."""
    return re.findall(r"<!-- (.*?) -->", Path(name).read_text())


def test_a_table_is_drawn_on_its_own_axis_with_names_as_text():
    write("in.csv", table_text(wave(), header="depth [m],cost $\\x$\n"))
    run("denoise", "in.csv", "--plot", "plot.svg")
    assert {"depth [m]", "cost $\\x$", "removed", "share kept"} <= set(labels("plot.svg"))


def test_sound_gets_spectrograms():
    run("denoise", ROOT / "samples/melody.wav", "-o", "out.wav", "--plot", "plot.svg")
    assert {"input (Hz)", "output (Hz)", "removed (Hz)"} <= set(labels("plot.svg"))


@pytest.mark.parametrize(("name", "magic"), [("plot.png", b"\x89PNG"), ("plot.PDF", b"%PDF")])
def test_pictures_are_repeatable(name, magic):
    values = wave()
    values[50:90] = np.nan
    np.save("in.npy", values)
    pictures = []
    for _ in range(2):
        run("denoise", "in.npy", "--plot", name)
        pictures.append(Path(name).read_bytes())
    assert pictures[0].startswith(magic) and pictures[0] == pictures[1]


def test_a_batch_gets_an_overview_or_a_picture_each():
    write("runs/a.csv", table_text(*(wave(50, seed) for seed in range(8)), header="t" + ",v" * 8))
    write("runs/b.csv", table_text(wave(10)))
    run("denoise", "runs", "--out-dir", "clean", "--plot", "all.svg")
    assert "The first 8 of 9 signals" in labels("all.svg")
    run("denoise", "runs", "--out-dir", "clean", "--plot", "plots/{}.png", "--force")
    assert sorted(path.name for path in Path("plots").iterdir()) == ["a.png", "b.png"]


def test_matplotlib_is_imported_only_for_a_plot(monkeypatch):
    monkeypatch.setitem(ENVIRONMENT, "PYTHONPROFILEIMPORTTIME", "1")
    imports = run("denoise", ROOT / "samples/heartbeat.csv").stderr
    assert "numpy" in imports and "matplotlib" not in imports
