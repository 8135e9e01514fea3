"""Tables that mislead: ratings, second clocks, curves in rows, epochs, dates and lost line ends."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from support import gaussian, left, treat
from table_support import ROW, N, block, changed_cells, curve, only_signal, opened, reasons, table
from test_table_writing import written

from blockshrink.errors import DataError

RNG = np.random.default_rng
START = datetime(2014, 6, 9, 22, 0, tzinfo=UTC)


@pytest.mark.parametrize(
    "name",
    [
        *("confidence", "likelihood", "horizontalAccuracy", "lower", "yhat_upper", "q95", "SE"),
        *("variance", "x_var", "x_visibility", "ivar", "weight", "HDOP"),
        *("x_lo", "upper_x", "se.fit", "97.5%", "inv_var", "hAcc", "SNR", "PWM"),
    ],
)
def test_what_rates_a_measurement_is_left_alone(name):
    assert only_signal(table(f"time,x,{name}", ROW, curve(), 6 + curve(seed=1))).name == "x"


@pytest.mark.parametrize(
    "name", ["weight (kg)", "visibility", "explained_variance", "val_accuracy", "upper arm", "q1"]
)
def test_measurements_with_similar_names_are_denoised(name):
    assert len(opened(table(f"time,x,{name}", ROW, curve(), curve(seed=1))).signals) == 2


def test_a_weight_by_itself_is_a_measurement():
    assert only_signal(table("time,weight", ROW, 70 + curve()))


def test_a_rating_is_known_by_any_line_of_the_header():
    header = "part,nose,nose,ear,ear,tail,tail\n," + ",".join(["u", "likelihood"] * 3)
    text = table(header, ROW, *(curve(seed=k) for k in range(6)))
    assert [signal.column for signal in opened(text).signals] == [2, 4, 6]


def test_unnamed_clocks_that_start_again_are_left_alone():
    seconds = 86_000 + 3 * ROW
    clock = seconds // 3600 % 24 * 10**6 + seconds // 60 % 60 * 10**4 + seconds % 60 * 100
    ticks = RNG(0).integers(2900, 3100, N)
    millis = np.concatenate([np.cumsum(part) for part in np.split(ticks, [30, 31, 80])])
    assert only_signal(table("", clock + RNG(1).integers(0, 99, N), millis, curve())).column == 3


@pytest.mark.parametrize(("name", "scale"), [("host_ts", 1), ("received", 1), ("pc", 1000)])
def test_a_second_clock_with_jitter_is_left_alone(name, scale):
    host = scale * (5000 + ROW / 10 + 0.04 * gaussian(N, seed=1))
    assert only_signal(table(f"time,{name},v", ROW / 10, host, curve())).name == "v"


@pytest.mark.parametrize("travel", [0, 2])
def test_a_position_in_held_steps_is_a_setting(travel):
    rng = RNG(0)
    steps = np.repeat(rng.uniform(0, 100, 40).round(1), rng.integers(5, 20, 40))[:N]
    moving = np.convolve(np.pad(steps, (travel, 0), "edge"), np.ones(travel + 1), "valid")
    assert only_signal(table("time,pos,v", ROW, moving / (travel + 1), curve())).name == "v"


@pytest.mark.parametrize("name", ["ts", "when"])
def test_unix_times_are_an_axis_under_any_name(name):
    signal = only_signal(table(f"{name},v,status", 17 * 10**8 + ROW, curve(noise=3), ROW // 9 % 2))
    assert signal.name == "v" and signal.axis.is_date


@pytest.mark.parametrize(
    ("name", "start", "step", "unit", "seconds"),
    [
        ("micros", 7 * 10**8, 1000, " (m/us)", 1e-6),
        ("micros", 15 * 10**8, 1000, " (m/us)", 1e-6),
        ("millis", 7 * 10**8, 10, " (m/ms)", 1e-3),
        ("timestamp", 7 * 10**8, 1000, "", None),
        ("timestamp", 15 * 10**11, 2 * 10**7, "", None),
        ("time", 739_000.0, 0.25, "", None),
        ("time", 0.0, 0.25, "", 1),
    ],
)
def test_the_name_gives_the_unit_and_no_guess_is_written(name, start, step, unit, seconds):
    text = table(f"{name},x (m)", start + step * ROW[:60], curve()[:60])
    axis = only_signal(text).axis
    assert not axis.is_date and axis.seconds == seconds
    assert written(text, derivative=1).startswith(f"{name},d(x)/d({name}){unit}\n")


@pytest.mark.parametrize(
    "form",
    [
        "%A, %B %d, %Y %I:%M:%S %p",
        "%B %d, %Y at %I:%M %p",
        "%Y-%m-%d %H:%M:%S EST",
        "%Y%m%dT%H%M%SZ",
        "%Y%m%d_%H%M%S",
        "%Y%m%d %H:%M:%S",
        "%a %b %d %H:%M:%S %Y",
        "%a %b %d %H:%M:%S CET %Y",
        "%a, %d %b %Y %H:%M:%S GMT",
        "%d/%b/%Y:%H:%M:%S +0000",
        "%d%b%Y %H:%M",
        "%Y %b %d %H:%M",
    ],
)
@pytest.mark.parametrize("delimiter", [",", "\t"])
def test_dates_read_as_they_were_formatted(form, delimiter):
    moments = [START + timedelta(minutes=k) for k in range(N)]
    quote = '"' if delimiter in form else ""
    stamps = [f"{quote}{each:{form}}{quote}" for each in moments]
    axis = only_signal(table(f"when{delimiter}v", stamps, curve(), delimiter=delimiter)).axis
    np.testing.assert_array_equal(axis.positions[:], START.timestamp() + 60 * ROW)


def test_a_date_without_its_year_and_a_duration_are_times():
    moments = [START + timedelta(hours=k) for k in range(N)]
    for stamps in (
        [f"{each:%b} {each.day:2} {each:%H:%M:%S}" for each in moments],
        [f"{k // 24} days {k % 24:02}:00:00" for k in ROW],
        [f"{k // 24} days {'+' * (k < 0)}{k % 24:02}:00:00" for k in range(-50, N - 50)],
    ):
        positions = only_signal(table("when,v", stamps, curve())).axis.positions[:]
        np.testing.assert_array_equal(positions - positions[0], 3600 * ROW)


def test_a_change_to_summer_time_is_no_gap():
    stamps = [
        f"{START + timedelta(minutes=k, hours=k >= 90):%Y-%m-%d %H:%M} E{'SD'[k >= 90]}T"
        for k in range(N)
    ]
    assert set(np.diff(only_signal(table("when,v", stamps, curve())).axis.positions[:])) == {60}


def curves(rows, points):
    decays = np.exp(-np.arange(points) / RNG(0).uniform(10, 40, (rows, 1)))
    return decays + 0.01 * gaussian((rows, points))


@pytest.mark.parametrize("name", ["g[{}]", "X{}", "g.{}", "Data[{}] (V)"])
def test_a_curve_in_numbered_columns_runs_along_its_row(name):
    header = ",".join(["date", *map(name.format, range(1, 121))])
    dates = [f"2024-01-05 10:{k:02}" for k in range(40)]
    signals = opened(table(header, dates, *curves(40, 120).T)).signals
    assert [len(signal.samples) for signal in signals] == [120] * 40


def test_several_curves_in_a_row_are_left_alone():
    names = [f"{stem}[{k}]" for stem in "abc" for k in range(1, 41)]
    text = table(
        ",".join(["time", "T", *names]), ROW[:40], curve()[:40], *np.tile(curves(40, 40), 3).T
    )
    assert only_signal(text).name == "T"


def test_numbered_channels_run_down_their_columns():
    header = ",".join(["time", *(f"ch{k}" for k in range(1, 33))])
    channels = [curve(ROW * speed, seed=k) for k, speed in enumerate(RNG(0).uniform(0.3, 2, 32))]
    assert [len(each.samples) for each in opened(table(header, ROW, *channels)).signals] == [N] * 32


def test_series_that_only_empty_cells_tell_apart_are_denoised_apart():
    eye = ROW % 2
    truth = curve(noise=0) + 3 * eye
    noisy = truth + 0.1 * gaussian(N)
    own = [
        [f"{v:.3f}" if e == k else "" for v, e in zip(curve(), eye, strict=True)] for k in (0, 1)
    ]
    _, output = treat(table("time,x,size0,size1", ROW / 100, noisy, *own))
    clean = np.genfromtxt(output.decode().splitlines()[1:], delimiter=",")[:, 1]
    assert left(clean, truth, noisy) < 0.3


def test_a_slow_sensor_in_a_fast_log_parts_nothing():
    slow = [f"{v:.3f}" if k % 4 == 0 else "" for k, v in enumerate(curve(seed=1))]
    assert not opened(table("time,x,y", ROW, curve(), slow)).signals[0].breaks


@pytest.mark.parametrize(("name", "leap"), [("epoch", 0), ("k", 5)])
def test_each_epoch_is_a_part_of_its_own(name, leap):
    signal = only_signal(
        table(f"time,{name},Cz", ROW / 250, ROW // 50, curve() + leap * (ROW // 50 % 2))
    )
    assert signal.breaks == (50, 100, 150) and name in signal.notes[0]


def test_a_count_that_starts_again_parts_runs_but_not_packets():
    runs = table("index,v", ROW % 50, curve(ROW % 50))
    assert only_signal(runs).breaks == (50, 100, 150)
    assert not only_signal(table("index,v", ROW % 50, curve())).breaks


@pytest.mark.parametrize("header", ["", "t,a,b"])
def test_lines_that_lost_their_ends_pass_through(header):
    at = np.arange(2000)
    lines = table("", at, curve(at), curve(at, seed=1)).splitlines(keepends=True)
    glued = "".join(line.rstrip() if k % 40 == 7 else line for k, line in enumerate(lines))
    text = (header and header + "\n") + glued
    whole = [k for k, line in enumerate(text.splitlines()) if line.count(",") == 2]
    assert changed_cells(text) == block(whole[bool(header) :], [1, 2])


@pytest.mark.parametrize(
    ("content", "name"),
    [
        ('{\n "pixels": [\n' + "  [1.5,\n   2.5],\n" * 99 + "  [1, 2]]\n}\n", "JSON"),
        ("[[1.5, 2.5],\n" + " [1.5, 2.5],\n" * 99 + " [1, 2]]", "JSON"),
        ('<?xml version="1.0"?>\n<gpx>\n' + "<ele>\n12.5\n</ele>\n" * 99 + "</gpx>\n", "GPX"),
    ],
)
def test_nested_formats_are_refused_by_name(content, name):
    with pytest.raises(DataError, match=name):
        opened(content)


def test_a_table_below_a_line_of_json_is_read():
    assert only_signal('{"rate": 10}\n' + table("time,v", ROW, curve())).name == "v"


def test_first_rows_with_dashes_do_not_hide_the_header():
    late = ["-" if k < 30 else f"{k / 2}" for k in ROW]
    assert not reasons(table("gps time,time,v", late, ROW, curve()))["v"]


def test_lines_with_other_tags_keep_their_numbers():
    text = "".join(f"Time(ms)={9 * k}, Cell voltage={v:.3f}\n" for k, v in enumerate(curve()))
    text += "".join(f"Day={k}, Month=3\n" for k in range(20))
    assert only_signal(text).name == "Cell voltage"
    assert changed_cells(text) == block(range(N), [1])


def test_a_key_need_only_part_one_of_the_measurements():
    keys = RNG(0).integers(0, 4, N)
    shared = [curve(noise=0.001, seed=k) for k in (1, 2)]
    text = table("", ROW / 10, np.take(list("abcd"), keys), 9 * keys + curve(), *shared)
    assert len({signal.group for signal in opened(text).signals}) == 4


def test_glued_lines_pass_through_also_if_records_end_in_a_separator():
    lines = table("", ROW, curve(), curve(seed=1)).splitlines()
    text = "".join(line + (",\n" if k % 6 else ",") for k, line in enumerate(lines, 1)) + "\n"
    whole = [k for k, line in enumerate(text.splitlines()) if line.count(",") == 3]
    assert changed_cells(text) == block(whole, [1, 2])
