import re
from pathlib import Path

import numpy as np
import pytest
from support import ENVIRONMENT, ROOT, gaussian, run, table_text, wave, write

from blockshrink.cli.plot_data import CLOSE_UP, SPECTRA, PlotRecorder
from blockshrink.estimator.chunk import Chunk
from blockshrink.signals import Axis, Signal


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


def test_groups_are_labelled_and_dates_are_dates():
    run("denoise", ROOT / "samples/logger.csv", "--plot", "plot.svg")
    found = labels("plot.svg")
    assert {"May 02", "12:00"} <= set(found)
    for sensor in ("cellar", "hall", "roof"):
        assert f"logger.csv: temperature (degC) [sensor={sensor}]" in found


def test_spikes_are_marked_and_errors_are_shaded_only_if_asked_for():
    values = wave()
    values[[100, 250]] += 20
    np.save("in.npy", values)
    run("denoise", "in.npy", "--plot", "kept.svg")
    run("denoise", "in.npy", "--plot", "removed.svg", "--remove", "spikes", "--errors", "e.npy")
    assert {"spikes, removed", "±1.96 standard errors"} <= set(labels("removed.svg"))
    assert "spikes, kept" in labels("kept.svg")
    assert "±1.96 standard errors" not in labels("kept.svg")


def test_a_derivative_is_drawn_with_its_unit():
    run("denoise", ROOT / "samples/pendulum.csv", "--derivative", 2, "--plot", "plot.svg")
    assert {"second derivative", "(m/s^2)", "denoised"} <= set(labels("plot.svg"))


def test_signals_with_nothing_to_draw_or_huge_values_get_a_picture():
    signals = [np.full(1500, np.nan), np.ones(1500), 1e160 * wave(1500), 1e-170 * wave(1500)]
    np.save("in.npy", np.column_stack(signals))
    run("denoise", "in.npy", "--axis", 0, "--plot", "plot.svg", "-v", "-o", "out.npy")
    assert labels("plot.svg").count("input") == 4


def recorded(noisy, clean, sizes, *, axis=None, sound_rate=None):
    signal = Signal("s", 1, noisy, axis=axis)
    recorder = PlotRecorder(signal, sound_rate=sound_rate, details=True, with_band=False)
    for part in np.split(np.arange(len(noisy)), np.cumsum(sizes)):
        old, new = noisy[part], clean[part]
        arrays = {"original": old, "without_interference": old, "denoised": new, "restored": new}
        recorder.add(Chunk(start=int(part[0]), **arrays))
    return recorder.finish(rate=sound_rate, spikes=())


@pytest.mark.parametrize("sizes", [[], [70_001, 20, 33_000, 46_000], [997] * 150])
def test_the_outline_holds_every_extreme_however_the_chunks_fall(sizes):
    noisy = gaussian(150_000)
    data = recorded(noisy, noisy / 3, np.array(sizes, int), sound_rate=8000)
    parts = np.split(noisy, data.whole.indices[1:])
    np.testing.assert_array_equal(data.whole.before.T, [(min(p), max(p)) for p in parts])
    np.testing.assert_array_equal(data.whole.positions, data.whole.indices / 8000)
    assert data.spectrograms.shape[2] == SPECTRA


def test_the_close_up_shows_signal_and_noise_together():
    at = np.arange(100_000)
    height = np.select([at < 40_000, at < 45_000], [0, 5], 500)
    clean = height * np.sin(at / 20)
    noisy = clean + gaussian(len(at))
    near = recorded(noisy, clean, [50_000], axis=Axis("x", at**1.5)).close_up
    assert 40_000 - CLOSE_UP < near.indices[0] < 45_000
    np.testing.assert_array_equal(near.before[0], noisy[near.indices])
    np.testing.assert_array_equal(near.positions, near.indices**1.5)
