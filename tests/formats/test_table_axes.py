"""A table's axis: its unit, its order, its breaks, and the groups of a long table."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from support import gaussian, treat
from table_support import ROW, N, curve, only_signal, opened, reasons, rewritten, table

TIMES, SENSORS = np.repeat(ROW, 4), np.tile(np.arange(4), N)
TRUTH = 20 + SENSORS + np.sin(TIMES / 30)
READINGS = (TRUTH + 0.05 * gaussian(4 * N)).round(4)
ORDERS = {
    "in turn": np.arange(4 * N),
    "in blocks": np.argsort(SENSORS, kind="stable"),
    "shuffled": np.random.default_rng(0).permutation(4 * N),
}
SHUFFLE = np.random.default_rng(0).permutation(N)
START = datetime(2024, 2, 27, 23, 0, tzinfo=UTC)


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("name", ["sensor", "zone"])
@pytest.mark.parametrize("keys", [["A", "B", "C", "D"], ["101", "102", "205", "7"]])
def test_a_long_table_has_a_signal_for_each_key(keys, name, order):
    text = table(f"time,{name},temp", TIMES, np.take(keys, SENSORS), READINGS, order=ORDERS[order])
    signals = {signal.group: signal for signal in opened(text).signals}
    assert set(signals) == {((name, key),) for key in keys}
    for number, key in enumerate(keys):
        signal = signals[((name, key),)]
        np.testing.assert_array_equal(signal.samples[:], READINGS[number::4])
        np.testing.assert_array_equal(signal.axis.positions[:], ROW)


def test_a_long_table_is_denoised_in_place():
    order = ORDERS["shuffled"]
    output = treat(table("time,sensor,temp", TIMES, SENSORS, READINGS, order=order))[1]
    times, sensors, clean = np.loadtxt(output.splitlines()[1:], delimiter=",").T
    np.testing.assert_array_equal([times, sensors], [TIMES[order], SENSORS[order]])
    assert np.std(clean - TRUTH[order]) < 0.025


def test_several_keys_and_uneven_groups():
    sides, levels = np.take(["left", "right"], SENSORS % 2), np.take([0.0, 3.2], SENSORS // 2)
    kept = (SENSORS < 2) | (TIMES < 120)
    text = table("side,time,level,rate", sides, TIMES, levels, READINGS, order=kept)
    assert [len(signal.samples) for signal in opened(text).signals] == [N, 120, N, 120]
    assert reasons(text)["level"] == "a key"


@pytest.mark.parametrize("header", ["time,sensor,temp", "time,zone,temp", ""])
def test_sensors_that_report_at_times_of_their_own(header):
    sensors = np.random.default_rng(0).integers(1, 4, 4 * N)
    text = table(header, np.arange(4 * N) / 10, sensors, sensors + np.sin(TIMES / 30))
    assert len(opened(text).signals) == 3


def test_a_slip_in_the_spelling_of_a_key_makes_no_group():
    keys = np.take(["north", "south", "A", "a"], SENSORS).tolist()
    keys[8], keys[13] = "North", "south."
    signals = opened(table("time,sensor,temp", TIMES, keys, READINGS)).signals
    assert [len(signal.samples) for signal in signals] == [N] * 4


def test_a_word_that_describes_the_rows_is_no_key():
    weather = np.random.default_rng(0).choice(["sun", "rain"], N)
    assert not only_signal(table("time,weather,temp", ROW, weather, curve())).group


def test_by_names_a_key_and_a_wrong_name_lists_the_columns():
    text = table("time,half,v", ROW, np.take(["early", "late"], ROW // 100), curve())
    assert len(opened(text).signals) == 1 and len(opened(text, by=("HALF",)).signals) == 2
    assert "1 (time), 2 (half), 3 (v)" in treat(text, by=("day",))[0].error
    assert "two options name 'v'" in treat(text, by=("v",), columns=("v",))[0].error


def test_series_in_turn_without_a_key_are_left_and_the_option_is_named():
    assert "--by" in reasons(table("time,temp", TIMES, READINGS))["temp"]


def test_a_switch_among_the_groups_is_left_alone():
    values = np.where(SENSORS == 3, 3.3 * (gaussian(4 * N) > 0), READINGS)
    signals = opened(table("time,channel,value", TIMES, SENSORS, values)).signals
    assert [signal.group[0][1] for signal in signals] == ["0", "1", "2"]


@pytest.mark.parametrize("header", ["time,v", "wavelength,v", "foo,v", ""])
def test_shuffled_rows_come_in_order_and_go_back_in_place(header):
    text = table(header, ROW / 10, curve(), order=SHUFFLE)
    np.testing.assert_array_equal(only_signal(text).samples[:], curve().round(4))
    output = rewritten(text, lambda signal: 1000 + signal.axis.positions[:])
    times, values = np.loadtxt(output.splitlines()[-N:], delimiter=",").T
    np.testing.assert_allclose([times, values - 1000], [SHUFFLE / 10] * 2, atol=1e-9)


@pytest.mark.parametrize("jitter", [0.3, 1, 3])
def test_stamps_that_jitter_backwards_are_sorted(jitter):
    times = (ROW + jitter * gaussian(N, 1)).round(4)
    signal = only_signal(table("time,v", times, curve(times, noise=0.02)))
    np.testing.assert_array_equal(signal.axis.positions[:], np.sort(times))
    np.testing.assert_array_equal(signal.rows, np.argsort(times))
    assert not signal.breaks


def test_jitter_that_is_only_in_the_stamps_is_evened_out():
    signal = only_signal(table("time,v", ROW + gaussian(N, 1), curve(noise=0.01)))
    assert signal.rows is None
    np.testing.assert_allclose(np.diff(signal.axis.positions[:]), 1, atol=0.05)


def test_repeated_times_stay_but_those_of_a_slow_clock_are_spread():
    repeated = only_signal(table("time,v", TIMES, curve(TIMES)))
    np.testing.assert_array_equal(repeated.axis.positions[:], TIMES)
    slow = only_signal(table("time,v", TIMES, curve(np.arange(4 * N))))
    np.testing.assert_allclose(slow.axis.positions[:], np.arange(4 * N) / 4)


@pytest.mark.parametrize(
    ("positions", "breaks"),
    [
        (ROW % 50 / 10, (50, 100, 150)),
        (abs(ROW - 99) / 10, (100,)),
        (np.where(ROW < 120, ROW, ROW - 6) / 10, (120,)),
        (np.where(ROW < 120, ROW, ROW + 500) / 10, (120,)),
        (np.where(ROW < 5, ROW, ROW + 500) / 10, ()),
    ],
    ids=["restarts", "up and down", "set back", "interrupted", "a short start"],
)
def test_restarts_turns_and_interruptions_are_breaks(positions, breaks):
    signal = only_signal(table("x,y", positions, curve()))
    assert signal.breaks == breaks and signal.rows is None


def test_sparse_clumped_times_have_no_breaks():
    steps = np.random.default_rng(0).exponential(0.02, N) + 30 * (ROW % 20 == 0)
    signal = only_signal(table("t,mag", 52000 + np.cumsum(steps), curve()))
    assert not signal.breaks and signal.axis.seconds is None


def test_a_missing_position_is_filled_in():
    signal = only_signal(table("time,v", ["" if k == 70 else k for k in ROW], curve()))
    np.testing.assert_array_equal(signal.axis.positions[:], ROW)


@pytest.mark.parametrize(
    ("header", "unit", "seconds"),
    [
        ("time (s),v", "s", 1),
        ("t [ms],v", "ms", 1e-3),
        ("Time,v", "s", 1),
        ("time_us,v", "us", 1e-6),
        ("Time/min,v", "min", 60),
        ("millis,v", "ms", 1e-3),
        ("T,v\ns,V", "s", 1),
        ("MJD,v", "d", 86400),
        ("Wavelength (nm),v", "nm", None),
        ("timepoint,v", "", None),
        ("", "", None),
    ],
)
def test_the_unit_of_the_axis(header, unit, seconds):
    axis = only_signal(table(header, 5 * ROW, curve())).axis
    assert (axis.unit, axis.seconds, axis.is_date) == (unit, seconds, False)


@pytest.mark.parametrize(
    ("header", "form"),
    [
        ("time", "%Y-%m-%dT%H:%M:%SZ"),
        ("time", "%d.%m.%Y %H:%M"),
        ("time", "%m/%d/%y %I:%M:%S %p"),
        ("time", "%y.%m.%d %H:%M:%S"),
        ("time", "%Y-%m-%d-%H-%M-%S"),
        ("time", "%d-%b-%Y %H:%M:%S.000"),
        ("time", "\ufeff%Y-%m-%d %H:%M"),
        ("date,time", "%Y/%m/%d,%H:%M:%S"),
        ("date,hour,minute", "%Y-%m-%d,%H,%M"),
        ("YY,MM,DD,hh,mm", "%Y,%m,%d,%H,%M"),
        ("year,doy,hour,min", "%Y,%j,%H,%M"),
        ("", "%Y,%m,%d,%H,%M"),
        ("", "%Y%m%d%H%M"),
        ("timestamp", "{seconds}"),
        ("timestamp", "{seconds}000"),
        ("", "{seconds}"),
    ],
)
def test_dates_are_seconds_since_1970(header, form):
    moments = [START + timedelta(minutes=30 * k) for k in range(N)]
    stamps = [each.strftime(form.format(seconds=int(each.timestamp()))) for each in moments]
    axis = only_signal(table(header and f"{header},v", stamps, curve())).axis
    np.testing.assert_array_equal(axis.positions[:], START.timestamp() + 1800 * ROW)
    assert axis.is_date and axis.seconds == 1


@pytest.mark.parametrize("form", ["01/%m/%Y", "%m/01/%Y", "%Y-%m", "%b %Y", "%Y%m", "%Y,%m"])
def test_monthly_dates(form):
    moments = [datetime(1990 + k // 12, k % 12 + 1, 1, tzinfo=UTC) for k in range(N)]
    axis = only_signal(table("", [each.strftime(form) for each in moments], curve())).axis
    np.testing.assert_array_equal(axis.positions[:], [each.timestamp() for each in moments])


@pytest.mark.parametrize("change", [1, -1])
def test_offsets_from_utc_carry_the_axis_across_a_change_of_clocks(change):
    offsets = np.where(ROW < 120, 2, 2 + change)
    stamps = [
        f"{START + timedelta(minutes=k, hours=offset):%Y-%m-%dT%H:%M:%S}+{offset:02}:00"
        for k, offset in enumerate(offsets.tolist())
    ]
    signal = only_signal(table("time,v", stamps, curve()))
    np.testing.assert_array_equal(signal.axis.positions[:], START.timestamp() + 60 * ROW)


def test_a_clock_written_as_a_number_has_even_steps():
    axis = only_signal(table("MST,v", ROW // 60 * 100 + ROW % 60, curve())).axis
    np.testing.assert_array_equal(axis.positions[:], 60 * ROW)


@pytest.mark.parametrize(
    ("preamble", "step"),
    [
        ("% Sample Rate = 250.0 Hz", 0.004),
        ('"Sampling Frequency (kHz)=",2', 0.0005),
        ("Sample interval: 20 ms", 0.02),
        ("Sample interval: 20", None),
        ("Sample rate: 10 Hz\nSample rate: 20 Hz", None),
    ],
)
def test_a_stated_sample_rate_gives_an_axis(preamble, step):
    axis = opened(f"{preamble}\n\n" + table("a,b", curve(), curve(seed=1))).signals[0].axis
    assert (axis and axis.seconds * axis.positions[:][1]) == step


def test_pairs_of_columns_have_axes_of_their_own():
    text = table("nm,a,nm,b", 400 + ROW, curve(), 900 - 2 * ROW, curve())
    assert [signal.axis.positions[:][1] for signal in opened(text).signals] == [401, 898]
