"""Arrays of any shape, Series and DataFrames through `blockshrink.denoise`."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from support import gaussian, left, wave

from blockshrink import DataError, SettingsError, denoise

SIGNALS = np.array([wave(300, seed) * (1 + seed) for seed in range(6)])
APART = [denoise(signal) for signal in SIGNALS]
CLEAN = np.array([result.signal for result in APART])


def assert_close(found, expected):
    np.testing.assert_allclose(found, expected, atol=2e-3)


@pytest.mark.parametrize("axis", [0, 1, 2, -1])
@pytest.mark.parametrize("given", [True, False])
def test_each_signal_of_an_array_is_denoised_as_it_is_alone(axis, given):
    def arranged(rows):
        return np.moveaxis(rows.reshape(2, 3, -1), 2, axis)

    result = denoise(arranged(SIGNALS), axis=axis if given else None)
    assert_close(result.signal, arranged(CLEAN))
    assert_close(result.error, arranged(np.array([each.error for each in APART])))
    assert_close(result.sigma, np.reshape([each.sigma for each in APART], (2, 3)))
    assert result.noise.shape == (2, 3) and len(result.diagnostics) == 6


def test_a_result_is_an_array_prints_readably_and_pickles():
    result = APART[0]
    assert np.asarray(result) is result.signal and np.array(result) is not result.signal
    assert "white" in repr(result) and len(repr(result)) < 600
    assert pickle.loads(pickle.dumps(result)).sigma == result.sigma
    assert not hasattr(result, "colour") and "risk" in dir(result)


def test_a_series_keeps_its_labels_and_its_missing_values():
    index = pd.date_range("2024-03-30", periods=300, freq="h", tz="Europe/Berlin")
    series = pd.Series(SIGNALS[0], index, dtype="Float64", name="volts")
    series.iloc[7] = pd.NA
    result = denoise(series)
    for found in (result.signal, result.error):
        assert found.name == "volts" and found.index.equals(index) and np.isnan(found.iloc[7])
    assert np.nanstd(result.signal.to_numpy() - CLEAN[0]) < 0.05
    per_hour = denoise(series, derivative=1).signal * 3600
    assert np.nanstd(per_hour.to_numpy() - np.cos(np.arange(300) / 30) / 6) < 0.03


def test_a_frame_keeps_its_labels_and_the_columns_that_are_no_signals():
    frame = pd.DataFrame({"t": np.arange(300) / 7, "a": SIGNALS[0], "who": "x", "b": SIGNALS[1]})
    frame["ok"], frame.index = True, [f"row {k}" for k in range(300)]
    before = frame.copy()
    result = denoise(frame, times="t")
    pd.testing.assert_frame_equal(frame, before)
    pd.testing.assert_frame_equal(result.signal[["t", "who", "ok"]], frame[["t", "who", "ok"]])
    assert_close(result.signal[["a", "b"]], CLEAN[:2].T)
    assert result.sigma["b"] == pytest.approx(APART[1].sigma, rel=1e-3)
    assert_close(denoise(pd.DataFrame(SIGNALS), axis=1).signal, CLEAN)


def test_samples_out_of_order_are_denoised_in_time_order():
    order = np.random.default_rng(0).permutation(300)
    result = denoise(SIGNALS[0][order], times=order / 10)
    assert_close(result.signal, CLEAN[0][order])
    change = result.largest_change
    assert change.size == (result.signal - SIGNALS[0][order])[change.index]
    assert change.position == order[change.index] / 10


def test_sigma_may_be_given_for_each_sample_or_each_signal():
    truth, deviations = np.sin(np.arange(2000) / 90), np.where(np.arange(2000) % 10, 0.1, 1)
    noisy = truth + deviations * gaussian(2000)
    assert left(denoise(noisy, sigma=deviations).signal, truth, noisy) < 0.016
    levels = 0.5 * np.arange(1, 7)
    assert denoise(SIGNALS, axis=1, sigma=levels).sigma == pytest.approx(levels)


def test_each_signal_may_have_its_own_noise_sample():
    samples = gaussian((6, 2000)) * np.arange(1, 7)[:, None] / 2
    sigmas = denoise(SIGNALS, axis=1, noise_from=samples).sigma
    assert sigmas == pytest.approx(np.arange(1, 7) / 2, rel=0.06)


def test_names_of_choices_take_any_letter_case():
    assert denoise(SIGNALS[0], noise="White", basis="SYM8", remove="Spikes").noise == "white"


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"axis": 2}, SettingsError, "has no axis 2"),
        ({"rate": 0}, SettingsError, "rate must be"),
        ({"remove": "drift"}, SettingsError, "Use hum, spikes or both"),
        ({"derivative": 3}, SettingsError, "1 or 2"),
        ({"times": "t"}, SettingsError, "no column 't'"),
        ({"sigma": -np.ones(300)}, SettingsError, "0 or more"),
        ({"sigma": np.ones(7)}, DataError, r"sigma has shape \(7,\)"),
        ({"times": np.arange(9)}, DataError, "one time for each"),
        ({"times": np.full(300, np.nan)}, DataError, "times are missing"),
        ({"noise_from": gaussian((2, 99))}, SettingsError, "Give one, or one each"),
    ],
)
def test_arguments_that_do_not_fit_are_refused(options, error, message):
    with pytest.raises(error, match=message):
        denoise(SIGNALS, **options)


def test_no_library_of_tables_or_units_is_imported():
    script = "import sys, blockshrink; blockshrink.denoise(range(99)); print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "blockshrink.api" in imported
    assert {*imported}.isdisjoint({"pandas", "polars", "xarray", "astropy", "pint"})


def test_a_frame_as_it_was_read_keeps_what_is_no_measurement():
    rng = np.random.default_rng(0)
    times, errors = np.sort(rng.uniform(0, 30, 600)), rng.choice([0.1, 1], 600, p=[0.9, 0.1])
    frame = pd.DataFrame({"Time (s)": times, "serial": rng.integers(0, 10**6, 600)})
    frame["flux"], frame["flux_err"] = np.sin(times) + errors * gaussian(600), errors
    result = denoise(frame)
    pd.testing.assert_frame_equal(result.signal.drop(columns="flux"), frame.drop(columns="flux"))
    assert list(result.noise.items()) == [("flux", "uncertainties")]
    assert left(result.signal["flux"], np.sin(times), frame["flux"]) < 0.02


def test_shuffled_rows_are_put_in_order_by_their_labels_or_their_dates():
    shuffled = pd.Series(SIGNALS[0]).sample(frac=1, random_state=0)
    assert_close(denoise(shuffled).signal.sort_index(), CLEAN[0])
    dates = pd.date_range("2020", periods=300, freq="s").astype(str)[shuffled.index]
    frame = pd.DataFrame({"time": dates, "volts": shuffled.to_numpy()})
    assert_close(denoise(frame).signal["volts"], CLEAN[0][shuffled.index])
    renamed = pd.Series(SIGNALS[0], shuffled.index)
    assert_close(denoise(renamed).signal, CLEAN[0])
