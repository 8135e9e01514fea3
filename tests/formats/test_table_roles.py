"""Only measurements change: which columns, lines and cells those are."""

import tracemalloc

import numpy as np
import pytest
from support import gaussian, treat
from table_support import ROW, N, block, changed_cells, curve, only_signal, opened, reasons, table

from blockshrink.errors import DataError


def integers(low, high, size=N):
    return np.random.default_rng(0).integers(low, high, size)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("D0", 3.3 * (gaussian(N) > 0)),
        ("heater", np.take([20, 35.5, 22, 40], ROW // 50)),
        ("valve", np.repeat(np.abs(10 * gaussian(10)).round(1), 20)),
        ("Setpoint", np.minimum(ROW / 7, 20)),
        ("satellites", integers(4, 13)),
        ("fix", np.take([7, 8, 9, 8, 7, 8], ROW // 35)),
        (
            "weather",
            np.take([999999999, 999999099, 999999919, 909999999], integers(0, 4, 70))[ROW // 3],
        ),
    ],
)
def test_exact_levels_are_left_alone(name, values):
    assert not opened(table(f"time,{name}", ROW, values)).signals


def test_small_whole_numbers_are_codes_beside_a_measurement_unless_they_are_counts():
    small = np.random.default_rng(0).poisson(2, N)
    found = reasons(table("time,v,gear,counts", ROW, curve(), small, small))
    assert found["gear"] and not found["counts"]
    assert only_signal(table("time,ch1", ROW, small))


@pytest.mark.parametrize(
    ("header", "values"),
    [
        ("time,T", 100 - 80 * np.exp(-ROW / 100) + 0.01 * gaussian(N)),
        ("t,T", 20 + ROW / 2 + 0.002 * gaussian(N)),
        ("time,mass", np.rint(np.sin(ROW / 150) / 0.0234) * 0.0234),
        ("time,field", np.repeat(curve(4 * ROW[:50]), 4)),
        ("time,hr", np.rint(70 + curve())),
        ("time,level", 5 + gaussian(N)),
    ],
)
def test_measurements_that_look_like_something_else(header, values):
    assert only_signal(table(header, ROW, values)).column == 2


@pytest.mark.parametrize("numbered", [False, True])
def test_numbers_with_no_axis_and_no_order_are_left_and_the_option_is_named(numbered):
    columns = {"id": ROW + 1} if numbered else {}
    columns |= {"age": integers(18, 90), "tel": integers(10**9, 10**10)}
    text = table(",".join(columns), *columns.values())
    outcome, output = treat(text)
    assert output == text.encode() and "--column" in dict(outcome.left_alone)["age"]
    assert only_signal(text, columns=("age",)).name == "age"
    assert len(opened(text, only_noise=True).signals) == 2


@pytest.mark.parametrize(
    "values", [curve(noise=8), np.sin(np.pi * ROW / 2) + gaussian(N), curve() + 900 * (ROW == 50)]
)
def test_order_shows_in_a_weak_curve_a_fast_tone_and_around_a_spike(values):
    assert only_signal(table("v", values))


def test_cases_sorted_by_kind_and_lists_of_named_things_are_no_series():
    kinds = np.take(["setosa", "virginica"], ROW // 100)
    assert not opened(table("length,kind", ROW // 100 + 0.1 * gaussian(N), kinds)).signals
    classes = ROW // 100
    assert not opened(table("", classes + gaussian(N), classes - gaussian(N, 1), classes)).signals
    names = ["".join(map(chr, each)) for each in integers(97, 123, (N, 6))]
    assert not opened(table("model,weight", names, curve())).signals


def test_an_uneven_time_in_another_unit_and_a_checksum_are_left_alone():
    times = np.cumsum(1 + 0.1 * gaussian(N)).round(3)
    hours = [f"{4688 + time / 3600:.7f}" for time in times]
    text = table("time,since_jan1,v,CHK", times, hours, curve(times), integers(0, 256))
    assert only_signal(text).name == "v"


def test_exponents_of_four_digits_are_read():
    text = "".join(f"{k:.3E} {v:.4E}\n" for k, v in enumerate(curve()))
    signal = only_signal(text.replace("E+", "E+00").replace("E-", "E-00"))
    np.testing.assert_allclose(signal.samples[:], curve(), atol=1e-4)


def test_named_columns_that_were_read_in_turn_stay_apart():
    text = table("time,left,mid,right", ROW, *curve(np.arange(3 * N)).reshape(N, 3).T)
    assert [signal.name for signal in opened(text).signals] == ["left", "mid", "right"]
    assert only_signal(text, columns=("mid",)).column == 3


@pytest.mark.parametrize(
    "header",
    [
        "time,flux,flux_err",
        "#MJD,Mag,Err",
        "t,mag,magerr",
        "q,I,sigma_I",
        "x,y,dy",
        "time,Vmag,e_Vmag",
        "time,Flux (Jy),Flux Error (Jy)",
    ],
)
def test_a_column_of_uncertainties_is_untouched_and_used(header):
    errors = np.where(ROW % 10, 0.1, 1)
    signal = only_signal(table(header, ROW, curve(noise=errors), errors))
    np.testing.assert_array_equal(signal.uncertainties[:], errors)


def test_uncertainties_follow_their_rows_and_a_gap_in_them_is_filled():
    errors = (0.1 + ROW / 1000).round(4)
    cells = ["" if k == 7 else error for k, error in enumerate(errors)]
    order = np.random.default_rng(0).permutation(N)
    signal = only_signal(table("time,y,err", ROW, curve(noise=errors), cells, order=order))
    np.testing.assert_array_equal(np.delete(signal.uncertainties[:], 7), np.delete(errors, 7))
    assert signal.uncertainties[:][7] > 0


def test_a_tolerance_far_above_the_scatter_is_used_only_when_named():
    text = table("time,y,y_err", ROW, curve(), np.full(N, 2.0))
    assert only_signal(text).uncertainties is None
    assert only_signal(text, uncertainty="3").uncertainties[:][0] == 2


def test_a_control_error_is_a_measurement_and_an_unnamed_uncertainty_is_left():
    assert len(opened(table("time,output,error", ROW, curve(), curve(seed=1))).signals) == 2
    counts = np.random.default_rng(0).poisson(1000 + 100 * curve(noise=0))
    assert "--uncertainty" in reasons(table("", ROW / 10, counts, counts**0.5))["column 3"]


@pytest.mark.parametrize("form", ["{:8.1f}", "{:8.0f}"])
def test_errors_that_follow_wrapped_counts_are_untouched(form):
    counts = np.random.default_rng(0).poisson(8000 + 1000 * np.sin(np.arange(600) / 9))
    lines = [("{:8.0f}" * 10).format(*row) for row in counts.reshape(-1, 10)]
    lines += [(form * 10).format(*row) for row in counts.reshape(-1, 10) ** 0.5]
    text = "Run 7\n  2.9  0.05  162.9\n" + "\n".join(lines)
    assert changed_cells(text, None) == block(range(2, 62), range(10))


def test_an_axis_and_four_values_to_a_line_are_one_signal():
    at = np.arange(4 * N)
    values = np.rint(5 * gaussian(4 * N) + 3000 / (1 + (at % 160 - 80.3) ** 2 / 4))
    text = table("##DATA", 900 - ROW * 2.0, *values.reshape(N, 4).T, delimiter=" ")
    signal = only_signal(text)
    np.testing.assert_array_equal(signal.samples[:], values)
    np.testing.assert_allclose(signal.axis.positions[:], 900 - at / 2)


def test_records_that_run_over_several_lines_are_left_alone():
    records = (
        f"{k / 4}\n{v:.3f} 560.1 {v:.3f}\n0.45 1831.9 {v:.3f}\n" for k, v in enumerate(curve())
    )
    assert not opened("".join(records)).signals


WAVELENGTHS, SECONDS = 400 + 2.5 * np.arange(40), np.arange(30) / 2
SPECTRA = np.outer(np.exp(-SECONDS / 20), 10 * np.exp(-((WAVELENGTHS - 450) ** 2) / 400))
SPECTRA += 0.1 * gaussian(SPECTRA.shape)


@pytest.mark.parametrize("axis", [None, 0, 1])
@pytest.mark.parametrize("corner", ["", "0", "time"])
@pytest.mark.parametrize(("rows", "columns"), [(30, 40), (5, 40), (30, 5)])
def test_a_matrix_keeps_both_axes(rows, columns, corner, axis):
    header = ",".join([corner, *map(str, WAVELENGTHS[:columns])])
    text = table(header, SECONDS[:rows], *SPECTRA[:rows, :columns].T)
    assert changed_cells(text, axis=axis) == block(range(1, rows + 1), range(1, columns + 1))


def test_spectra_in_rows_are_read_along_their_wavelengths():
    header = ",".join(["id", "protein", *map(str, WAVELENGTHS)])
    document = opened(table(header, [f"s{k}" for k in range(30)], gaussian(30), *SPECTRA.T))
    assert len(document.signals) == 30 and "one signal per row" in document.description
    np.testing.assert_array_equal(document.signals[0].axis.positions[:], WAVELENGTHS)


def test_a_stack_with_no_axis_is_read_in_the_direction_of_its_order():
    stack = np.outer(1 + np.abs(gaussian(N)), SPECTRA[0]) + 0.1 * gaussian((N, 40))
    assert len(opened(table("", *stack.T)).signals) == N


@pytest.mark.parametrize(
    ("above", "below"),
    [
        ("", ";\n" * 20_000),
        (";\n" * 20_000, ""),
        ("".join(f"Setting {k};{k % 7}.5\n" for k in range(1000)), ""),
        ("".join(f"# note {k} at 12.5 V, gain 3.25\n" for k in range(1000)), ""),
    ],
    ids=["empty rows below", "empty rows above", "settings", "notes"],
)
def test_long_preambles_and_empty_rows_change_nothing(above, below):
    values = (1 + curve() / 50).round(3)
    rows = "".join(f"{k};{value:.3f}\n" for k, value in enumerate(values)).replace(".", ",")
    np.testing.assert_array_equal(only_signal(above + rows + below).samples[:], values)


def test_settings_between_two_tables_are_untouched():
    first = table("\tPt\tT\tVf\n\t#\ts\tV", [""] * N, ROW, ROW / 4, curve(), delimiter="\t")
    settings = "EOC\tQUANT\t0.28\tOpen circuit\nSERIAL\tLABEL\t05069\tSerial\n" * 10
    second = table("\tPt\tT\tIm\tVu", [""] * N, ROW, ROW / 4, curve(), curve(), delimiter="\t")
    expected = block(range(2, N + 2), [3]) | block(range(N + 23, 2 * N + 23), [3, 4])
    assert changed_cells(first + settings + second, "\t") == expected


def test_blocks_whose_axis_starts_again_after_text_are_tables_of_their_own():
    text = "".join(f"##TITLE {k}\n" + table("", ROW / 2, curve(seed=k)) for k in range(3))
    assert [len(signal.samples) for signal in opened(text).signals] == [N] * 3


@pytest.mark.parametrize("above", ["0 199\n", "$DATA:\n0 199\n", "0 1023\n", "0,199\n"])
def test_a_line_of_another_shape_is_no_sample(above):
    counts = np.random.default_rng(0).poisson(150 + 20 * curve(noise=0))
    np.testing.assert_array_equal(only_signal(above + table("", counts)).samples[:], counts)


def test_a_garbled_first_row_does_not_hide_the_header():
    text = table("time,a,b", ROW / 10, curve(), curve(seed=1)).replace("\n0.0", "\nabout 0.0", 1)
    assert [signal.name for signal in opened(text).signals] == ["a", "b"]


def test_a_row_without_numbers_does_not_hide_the_header():
    lines = table("site,note,v", ["north"] * N, ["ok"] * N, curve()).splitlines()
    lines.insert(4, "north,lost,")
    assert only_signal("\n".join(lines)).name == "v"


@pytest.mark.parametrize("offset", [15_000, 0])
def test_a_customary_marker_is_missing_whatever_the_range(offset):
    values = offset + 2900 * curve(noise=0.01)
    values[[5, 50, 51, 100, 150, 170]] = -9999
    assert np.isnan(only_signal(table("time,v", ROW, values)).samples[:]).sum() == 6


@pytest.mark.parametrize("spread", [5, 90])
def test_one_count_of_7777_is_data(spread):
    values = np.where(ROW == 9, 7777, np.rint(8000 + spread * gaussian(N)))
    assert np.isfinite(only_signal(table("time,v", ROW, values)).samples[:]).all()


@pytest.mark.parametrize("rows", [20, 20_000])
@pytest.mark.parametrize(
    ("name", "encoding"),
    [("Δx (µm)", "utf-8"), ("Ω", "utf-8"), ("T (°C)", "cp1252"), ("平均気温(℃)", "cp932")],
)
def test_names_are_readable(name, encoding, rows):
    at = np.arange(rows)
    text = table(f"t,{name},note", at, curve(at), [name] * rows)
    assert only_signal(text.encode(encoding)).name == name


def test_units_above_only_some_aligned_columns():
    rows = "".join(f"{k:8}{k / 2:8.1f}{value:10.4f}\n" for k, value in enumerate(curve()))
    signal = only_signal("   Index       t     Value\n             [s]      [mg]\n" + rows)
    assert (signal.name, signal.unit, signal.axis.seconds) == ("Value", "mg", 1)


@pytest.mark.parametrize(
    "content",
    [b"," * 5_000_000, (b"," * 99 + b"\n") * 50_000, b"1" + b"," * 5_000_000 + b"2"],
    ids=["one line", "many lines", "between numbers"],
)
def test_a_flood_of_commas_is_refused_in_little_memory(content):
    tracemalloc.start()
    with pytest.raises(DataError, match=r"are empty|no rows of numbers"):
        opened(content)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5 * len(content)


def sensors(count, rows=800):
    keys = integers(1, count + 1, rows)
    return keys, keys + np.sin(np.arange(rows) / 200 + keys) + 0.05 * gaussian(rows)


@pytest.mark.parametrize("name", ["tag", "Tag", "d", "mm", "mon", "sec", "hr"])
@pytest.mark.parametrize("prefix", ["", "TT"])
def test_a_short_name_of_a_date_part_may_be_a_key(name, prefix):
    keys, values = sensors(8)
    text = table(f"time,{name},temp", np.arange(800) / 10, [f"{prefix}{k}" for k in keys], values)
    assert len({signal.group for signal in opened(text).signals}) == 8


@pytest.mark.parametrize("header", ["tag,year,month,day,hour,temp", "tag,a,b,c,hour,temp"])
def test_a_tag_beside_the_parts_of_a_date_is_a_key(header):
    hours, keys = np.divmod(np.arange(96), 4)
    date = (np.full(96, part) for part in (2020, 5, 17))
    text = table(header, keys + 1, *date, hours, keys + 0.05 * gaussian(96))
    assert [signal.group for signal in opened(text).signals] == [(("tag", k),) for k in "1234"]


def test_a_german_day_beside_its_month_is_no_key():
    months, days = np.divmod(ROW, 28)
    text = table("Jahr,Monat,Tag,Wert", np.full(N, 2020), months + 1, days + 1, curve())
    assert only_signal(text).axis.is_date


@pytest.mark.parametrize("name", ["mm", "d", "hr"])
def test_a_rising_measurement_with_a_short_name_is_no_clock(name):
    assert (
        only_signal(table(f"time,{name}", ROW, np.rint(2 * ROW + 2.5 * gaussian(N)))).name == name
    )


@pytest.mark.parametrize("levels", [(-3.3, 0, 3.3), (0, 64, 128, 255), (-3, -1, 1, 3), (1.2, 2, 5)])
def test_symbols_that_change_in_every_row_are_left_alone(levels):
    assert not opened(table("time,line", ROW, np.take(levels, integers(0, len(levels))))).signals


@pytest.mark.parametrize("level", [0, 0.4, 500])
@pytest.mark.parametrize(("noise", "swing"), [(0.4, 0), (0.6, 0), (1, 0), (0.4, 1.5)])
def test_the_flicker_of_a_converter_is_denoised(level, noise, swing):
    steps = np.rint(level + swing * np.sin(ROW / 20) + noise * gaussian(N))
    assert only_signal(table("time,v", ROW, 0.0625 * steps))


@pytest.mark.parametrize(
    "name",
    ["ci95", "ci_low", "CI high", "flux_ci", "95% CI", "lowerCI", "upper_bound", "UCL", "err_plus"],
)
def test_confidence_limits_are_left_alone(name):
    assert only_signal(table(f"time,flux,{name}", ROW, curve(), curve(seed=1) - 1)).name == "flux"


def test_intercellular_carbon_dioxide_is_no_confidence_interval():
    assert len(opened(table("time,A,Ci", ROW, curve(), curve(seed=1))).signals) == 2


@pytest.mark.parametrize("name", ["customer", "Kunde"])
def test_whole_numbers_spread_evenly_in_no_order_are_labels(name):
    steady = np.rint(300 + 80 * gaussian(N, seed=1)).astype(int)
    found = reasons(table(f"time,v,adc,{name}", ROW, curve(), steady, integers(1, 5000)))
    assert found[name] == "an identifier" and not found["adc"]


@pytest.mark.parametrize("above", ["", "Sample 7\n"])
@pytest.mark.parametrize("mean", [50, N])
def test_a_line_that_counts_the_rows_is_no_sample(above, mean):
    counts = np.random.default_rng(0).poisson(mean + 8 * curve())
    assert np.array_equal(only_signal(above + table(str(N), counts)).samples[:], counts)


@pytest.mark.parametrize("by", [(), ("k",)])
def test_shuffled_samples_of_a_regular_grid_are_no_separate_cases(by):
    values = np.sin(ROW / 30) + np.sin(0.7 * ROW) + 0.3 * gaussian(N) + 9 * (ROW == 70)
    order = np.random.default_rng(0).permutation(N)
    text = table("time,k,u", ROW / 500, np.take(["a", "b"], ROW % 2), values, order=order)
    assert sum(len(signal.samples) for signal in opened(text, by=by).signals) == N


def test_the_reason_denies_no_axis_that_is_listed():
    found = reasons(table("time,age", np.random.default_rng(1).permutation(N), integers(18, 90)))
    assert found["time"] == "an axis" and found["age"].startswith("no order")


def test_a_peak_among_huge_values_is_no_marker():
    values = 1e21 * (10 + curve() + 20 * (ROW == 70))
    assert np.isfinite(only_signal(table("time,density", ROW, values)).samples[:]).all()
    values[70] = 9.9e37
    assert np.isnan(only_signal(table("time,density", ROW, values)).samples[:][70])


@pytest.mark.parametrize("name", ["±", "+/-", "Fehler"])
def test_other_headings_of_an_uncertainty(name):
    stated = 0.1 + 0.01 * gaussian(N, seed=1)
    assert only_signal(table(f"time,v,{name}", ROW, curve(), stated)).uncertainty_column == 3


def test_sensors_that_report_at_different_rates_are_parted():
    keys = np.random.default_rng(0).choice(3, 600, p=[0.8, 0.15, 0.05])
    rows = np.arange(600)
    assert len(opened(table("time,Fühler,v", rows, keys, 9 * keys + curve(rows / 9))).signals) == 3


def test_a_name_that_hints_at_a_key_parts_sensors_that_read_almost_alike():
    keys = integers(0, 4)
    assert len(opened(table("time,tag,v", ROW, keys, 0.1 * keys + curve(ROW / 99))).signals) == 4


def test_unevenly_spaced_symbols_need_not_be_equally_common():
    duty = np.random.default_rng(0).choice([0, 64, 128, 255], N, p=[0.6, 0.2, 0.1, 0.1])
    assert not opened(table("time,pwm", ROW, duty)).signals


def test_shuffled_samples_at_irregular_times_are_no_separate_cases():
    times = np.random.default_rng(0).uniform(0, N, N)
    assert only_signal(table("time,status,v", times, ROW % 2, curve(times, noise=3))).name == "v"
