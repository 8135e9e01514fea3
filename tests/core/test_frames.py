"""Tables in Python: the command's result, in the type that came in."""

import io
import pickle

import astropy.units as u
import numpy as np
import pandas as pd
import pint
import polars as pl
import pytest
import xarray as xr
from astropy.table import Column
from astropy.utils.masked import Masked
from support import gaussian, left, request, treat, wave

from blockshrink import DataError, SettingsError, denoise
from blockshrink.cli.live import LiveSession
from blockshrink.cli.plan import Task

N = 400
ROW = np.arange(N)
NOISY, TRUTH = wave(N), 5 * np.sin(ROW / 30)
CLEAN = denoise(NOISY).signal
SLOPE = denoise(NOISY, derivative=1).signal


def assert_close(found, expected, atol=2e-3):
    np.testing.assert_allclose(np.asarray(found, float), expected, atol=atol)


def generated(rng):
    """A table with some of the columns that loggers write, and the names of its measurements."""
    sensors = rng.choice([1, 1, 2, 3])
    step = ROW // sensors % (N // 2 if sensors == 1 and rng.random() < 0.3 else N)
    columns = [
        {"time (ms)": 20 * step},
        {"t": np.round(step / 8 + rng.uniform(0, 0.05, N)[step], 3)},
        {"ts": 17 * 10**8 + step},
        {"when": pd.Timestamp("2024-03-01") + pd.to_timedelta(step, "min")},
        {"elapsed": pd.to_timedelta(step, "h")},
        {"wavelength (nm)": 900 - step / 2},
    ][rng.integers(6)]
    if sensors > 1:
        labels = [["a", "b", "c"], [11, 12, 15]][rng.integers(2)]
        columns[rng.choice(["sensor", "which"])] = np.take(labels, ROW % sensors)
    measured = [
        *map(str, rng.choice(["volts", "T (K)", "flux"], rng.integers(1, 3), replace=False))
    ]
    for name in measured:
        truth = 5 * np.sin(step / rng.uniform(20, 60)) + 9 * (ROW % sensors)
        columns[name] = np.round(truth + rng.normal(0, 0.5, N), 4)
        columns[name][rng.integers(1, N - 1, rng.choice([0, 3]))] = rng.choice([np.nan, -9999])
    extras = {
        "relay": ROW // 37 % 2,
        "gear": rng.integers(1, 6, 20).repeat(20),
        "crc16": rng.integers(0, 2**16, N),
        "status": np.where(ROW == 9, np.nan, rng.integers(0, 3, N)),
        "confidence": rng.uniform(0.5, 1, N).round(3),
        "note": ["ok"] * N,
        "valid": rng.random(N) < 0.9,
        f"{measured[0].split()[0]}_err": rng.uniform(0.45, 0.55, N).round(3),
    }
    columns |= {name: values for name, values in extras.items() if rng.random() < 0.4}
    return pd.DataFrame(columns), measured


@pytest.mark.parametrize("seed", range(24))
def test_the_command_frames_and_live_rows_agree(seed):
    frame, measured = generated(np.random.default_rng(seed))
    text = frame.to_csv(index=False)
    outcome, output = treat(text)
    by_command = pd.read_csv(io.BytesIO(output))
    assert sorted({signal.name for signal in outcome.signals}) == sorted(measured)

    for given in (frame, pd.read_csv(io.StringIO(text)), pl.read_csv(text.encode())):
        result = denoise(given)
        assert type(result.signal) is type(given)
        assert result.left_alone.keys() == dict(outcome.left_alone).keys()
        for name in given.columns:
            if name in measured:
                assert_close(result.signal[name], by_command[name], atol=0.01)
            else:
                assert result.signal[name].equals(given[name])

    session = LiveSession(request(), delay=128)
    assert b"".join([*session.feed(text.encode()), *session.finish()]).count(b"\n") == N + 1
    live = session.outcome(Task(None, None, None, None, in_batch=False))
    assert {(s.name, s.group) for s in live.signals} == {(s.name, s.group) for s in outcome.signals}
    assert dict(live.left_alone) == dict(outcome.left_alone)


def test_a_unit_in_the_name_of_the_time_finds_the_hum():
    at = np.arange(4000)
    truth = np.sin(at / 300)
    noisy = truth + 0.1 * gaussian(4000) + np.sin(2 * np.pi * 50 * at / 1000)
    result = denoise(pd.DataFrame({"time (ms)": at, "v": noisy}), remove="hum")
    assert np.std(result.signal["v"] - truth) < 0.03


def test_a_header_of_two_lines_gives_names_and_units():
    rows = (f"{k},{7 * k % 97},{v:.4f}\n" for k, v in enumerate(NOISY))
    frame = pd.read_csv(io.StringIO("time,id,x\nms,-,m\n" + "".join(rows)), header=[0, 1])
    result = denoise(frame)
    pd.testing.assert_frame_equal(result.signal.iloc[:, :2], frame.iloc[:, :2])
    assert_close(result.signal["x", "m"], CLEAN)
    assert list(result.sigma.index) == [("x", "m")]


def long_frame(key="sensor"):
    values = np.column_stack((NOISY, 9 + wave(N, 1))).ravel()
    return pd.DataFrame({"time": ROW.repeat(2), key: ["a", "b"] * N, "v": values})


@pytest.mark.parametrize("key", ["sensor", "colour"])
def test_a_long_table_is_parted_by_its_columns_or_its_index(key):
    frame = long_frame(key)
    indexed = frame.set_index(["time", key])
    for found in (
        denoise(frame).signal["v"],
        denoise(indexed).signal["v"],
        denoise(indexed.v).signal,
    ):
        assert_close(found.iloc[::2], CLEAN)
    assert denoise(indexed).signal.index.equals(indexed.index)
    assert denoise(frame).sigma["v", "a"] == pytest.approx(denoise(NOISY).sigma, rel=1e-3)
    assert_close(denoise(frame[frame[key] == "a"]).signal["v"], CLEAN)


def test_columns_and_by_overrule_what_is_found():
    frame = long_frame().assign(level=5 + gaussian(2 * N), confidence=wave(2 * N))
    result = denoise(frame, columns="confidence", by="sensor")
    assert list(result.sigma.index) == [("confidence", "a"), ("confidence", "b")]
    assert result.signal["v"].equals(frame["v"]) and result.left_alone["v"] == "not chosen"
    with pytest.raises(SettingsError, match="no column 'w'"):
        denoise(frame, columns=["w"])


def test_given_times_breaks_and_deviations_follow_their_rows():
    order = np.random.default_rng(0).permutation(N)
    frame = pd.DataFrame({"v": NOISY[order]})
    deviations = np.where(ROW % 2, 0.4, 0.6)
    expected = denoise(NOISY, times=ROW / 4, sigma=deviations).signal
    assert_close(
        denoise(frame, times=order / 4, sigma=deviations[order]).signal["v"], expected[order]
    )
    parted = denoise(pd.DataFrame({"v": NOISY}), breaks=[150]).signal["v"]
    assert_close(parted, denoise(NOISY, breaks=[150]).signal)


def test_readings_that_are_left_alone_are_no_errors_or_derivatives():
    frame = pd.DataFrame({"time": ROW, "v": NOISY, "blank": 0.25, "relay": ROW // 50 % 2})
    result = denoise(frame, derivative=1)
    for found in (result.signal, result.error):
        assert found["blank"].isna().all() and found["relay"].equals(frame["relay"])


def test_a_table_without_measurements_comes_back_with_the_reason():
    frame = pd.DataFrame({"age": np.random.default_rng(0).integers(18, 90, N)})
    result = denoise(frame)
    assert result.signal.equals(frame) and "columns=" in repr(result) and result.sigma.empty


def test_numbers_among_text_are_denoised_and_stay_text():
    texts = ["OVLD" if k == 9 else f"{v:.4f} V" for k, v in enumerate(NOISY)]
    for frame in (pd.DataFrame({"t": ROW, "v": texts}), pl.DataFrame({"t": ROW, "v": texts})):
        found = denoise(frame).signal["v"]
        assert found.dtype == frame["v"].dtype and found[9] == "OVLD"
        numbers = np.array([float(each.removesuffix(" V")) for each in list(found)[10:]])
        assert left(numbers, TRUTH[10:], NOISY[10:]) < 0.1


def test_spectra_in_rows_are_read_along_their_header():
    spectra = np.array([(1 + k % 3) * wave(N, k) for k in range(20)])
    frame = pd.DataFrame(spectra, index=[f"s{k}" for k in range(20)], columns=400 + ROW / 2)
    result = denoise(frame)
    assert_close(result.signal, denoise(spectra, axis=1).signal, atol=0.01)
    assert result.sigma.index.equals(frame.index)


def test_polars_keeps_its_nulls_and_its_series():
    series = pl.Series("v", NOISY).scatter(7, None)
    result = pickle.loads(pickle.dumps(denoise(series)))
    assert result.signal.name == "v" and result.signal.is_null().arg_true().to_list() == [7]
    assert denoise(series.to_frame()).sigma == {"v": result.sigma}
    with pytest.raises(DataError, match="LazyFrame"):
        denoise(series.to_frame().lazy())


SECONDS = np.datetime64("2024-01-01") + ROW * np.timedelta64(10, "ms")


@pytest.mark.parametrize(
    ("data", "options"),
    [
        (pd.Series(NOISY), {"rate": 100}),
        (pd.Series(NOISY, ROW + 50), {"rate": 100}),
        (pd.Series(NOISY, pd.period_range("2024", periods=N, freq="10ms")), {}),
        (pd.Series(NOISY, SECONDS - SECONDS[0]), {}),
        (pl.Series(NOISY), {"times": pl.Series(SECONDS)}),
        (xr.DataArray(NOISY, {"time": SECONDS}), {}),
        (xr.DataArray(NOISY, {"x": ROW / 100}), {}),
    ],
)
def test_a_derivative_follows_the_labels_or_the_rate(data, options):
    found = denoise(data, derivative=1, **options).signal
    assert type(found) is type(data)
    assert_close(found, 100 * SLOPE, atol=0.05)


def test_months_are_times():
    found = denoise(NOISY, times=np.datetime64("1990-01") + ROW.astype("m8[M]"), derivative=1)
    assert np.std(found.signal * 86_400 * 30.44 - np.cos(ROW / 30) / 6) < 0.03


def test_xarray_keeps_its_coordinates_and_finds_its_time():
    time = xr.DataArray(ROW, dims="time", attrs={"units": "ms"})
    array = xr.DataArray([NOISY, 2 * NOISY], {"probe": ["a", "b"], "time": time}, name="x")
    array.attrs["units"] = "m"
    xr.testing.assert_allclose(
        denoise(array).signal, array.copy(data=[CLEAN, 2 * CLEAN]), atol=0.01
    )
    dataset = xr.Dataset({"x": array[0], "relay": ("time", ROW // 50 % 2)})
    slope = denoise(dataset, derivative=1).signal
    assert slope["x"].units == denoise(array, derivative=1).signal.units == "m/ms"
    assert slope["relay"].identical(dataset["relay"]) and dataset["x"].units == "m"
    assert_close(slope["x"], SLOPE)
    with pytest.raises(DataError, match="each variable"):
        denoise(array.to_dataset())


@pytest.mark.parametrize("masked", [np.ma.array, Masked])
def test_a_mask_survives(masked):
    mask = ROW % 50 == 7
    result = denoise(masked(np.where(mask, 1e6, NOISY), mask=mask))
    assert np.array_equal(result.signal.mask, mask) and np.array_equal(result.error.mask, mask)
    assert np.abs(result.signal.filled(0) - TRUTH)[~mask].max() < 0.5


@pytest.mark.parametrize("units", [u, pint.UnitRegistry()])
def test_units_survive_and_are_converted(units):
    result = denoise(NOISY * units.V, sigma=500 * units.mV)
    assert result.sigma == pytest.approx(0.5)
    assert_close([*map(float, result.signal / units.V)], denoise(NOISY, sigma=0.5).signal)
    for timing in ({"times": ROW * units.ms}, {"rate": 1 * units.kHz}):
        slope = denoise(NOISY * units.V, derivative=1, **timing).signal
        assert_close([*map(float, slope * units.ms / units.V)], SLOPE)
    with pytest.raises(DataError, match="Convert it"):
        denoise(NOISY * units.V, sigma=1 * units.s)
    with pytest.raises(SettingsError, match="has no unit"):
        denoise(NOISY, sigma=1 * units.V)


def test_complex_numbers_are_two_signals_as_in_the_command():
    array = np.array([NOISY + 1j * wave(N, 1), wave(N, 2) - 2j * NOISY])
    saved = io.BytesIO()
    np.save(saved, array)
    result = denoise(array)
    np.testing.assert_array_equal(result.signal, np.load(io.BytesIO(treat(saved.getvalue())[1])))
    assert result.sigma.shape == (2, 2)
    np.testing.assert_allclose(
        denoise(pd.Series(array[0])).signal, denoise(array[0]).signal, atol=2e-3
    )


def test_a_wide_frame_has_no_axis_among_like_columns():
    stack = NOISY + 10 * np.arange(20)[:, None]
    assert_close(denoise(pd.DataFrame(stack), axis=1, derivative=1).signal, [SLOPE] * 20)


def test_columns_that_are_numbered_like_sensors_run_down_the_rows():
    channels = np.array([wave(N, seed) for seed in range(20)]).T
    found = denoise(pd.DataFrame(channels, columns=range(101, 121))).signal
    assert_close(found, denoise(channels, axis=0).signal)


def test_an_index_that_is_left_from_dropping_rows_counts_samples():
    series = pd.Series(NOISY)[np.random.default_rng(0).random(N) < 0.7]
    per_second = denoise(series, rate=100, derivative=1).signal
    assert_close(per_second, 100 * denoise(series, derivative=1).signal, atol=0.05)
    strain = np.sort(np.random.default_rng(0).uniform(0, 3, N))
    frame = pd.DataFrame({"strain": strain, "stress": 2 * strain + 0.05 * gaussian(N)})[5:]
    assert denoise(frame, derivative=1).signal["stress"].median() == pytest.approx(2, rel=0.05)


def test_a_coordinate_that_starts_again_or_means_nothing_mixes_no_samples():
    twice = xr.DataArray(np.append(NOISY, wave(N, 2)), {"time": np.tile(ROW, 2)})
    assert_close(denoise(twice).signal, denoise(twice.data, breaks=[N]).signal)
    labelled = xr.DataArray(NOISY, {"id": np.random.default_rng(0).permutation(N)})
    assert_close(denoise(labelled).signal, CLEAN)


def test_errors_are_differences_and_other_carriers_of_units_keep_them():
    warm = pint.UnitRegistry().Quantity(NOISY, "degC")
    assert_close(denoise(warm).error.to("K").magnitude, denoise(NOISY).error)
    found = denoise(Column(NOISY, name="flux", unit="Jy")).signal
    assert (found.name, found.unit) == ("flux", u.Jy)
    assert denoise(NOISY * u.ABmag, sigma=0.5 * u.mag).signal.unit == u.ABmag
    assert denoise(NOISY * u.deg, rate=9, derivative=2).signal.unit == u.deg / u.s**2
    volts, millivolts = (xr.DataArray(abs(NOISY), attrs={"units": unit}) for unit in ("V", "mV"))
    with pytest.raises(DataError, match="mV"):
        denoise(volts, sigma=millivolts)
    for listed in ([NOISY * u.V, NOISY * u.mV], [np.ma.masked_less(NOISY, 0)] * 2):
        with pytest.raises(DataError, match="units or masks"):
            denoise(listed)


def test_labelled_arguments_are_matched_by_their_labels():
    frame = pd.DataFrame({"a": NOISY, "b": wave(N, 1)})
    for sigma in ({"b": 0.6, "a": 0.4}, pd.Series({"b": 0.6, "a": 0.4})):
        assert_close(denoise(frame, sigma=sigma).sigma, [0.4, 0.6])
    samples = pd.DataFrame({"b": 0.6 * gaussian(2000), "a": 0.4 * gaussian(2000)})
    assert_close(denoise(frame, noise_from=samples).sigma, [0.4, 0.6], atol=0.03)


@pytest.mark.parametrize(
    "options",
    [
        {"axis": -2, "by": None, "breaks": np.array([], int)},
        {"times": 0, "columns": 1},
        {"times": tuple(ROW), "columns": pd.Index([1])},
    ],
)
def test_arguments_come_in_any_natural_form(options):
    frame = pd.DataFrame({0: ROW, 1: NOISY})
    assert_close(denoise(frame, **options).signal[1], CLEAN)


def test_the_error_of_a_marker_is_not_known():
    result = denoise(pd.Series(np.where(ROW == 9, -9999, NOISY)))
    assert result.signal[9] == -9999 and np.isnan(result.error[9])


@pytest.mark.parametrize("data", [long_frame().groupby("sensor"), long_frame()[[]]])
def test_what_is_no_table_of_values_is_refused(data):
    with pytest.raises(DataError):
        denoise(data)
