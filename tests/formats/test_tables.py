"""Tables as instruments and spreadsheets write them."""

import re
from datetime import datetime, timedelta

import numpy as np
import pytest
from support import gaussian, run, table_text, treat, wave, write

from blockshrink import denoise
from blockshrink.formats.document import Reading
from blockshrink.formats.table import read_sheet

N = 400
ROWS = [(f"{at / 100:.2f}", f"{value:.4f}") for at, value in enumerate(wave(N))]


def lines(template, rows=ROWS):
    return "".join(template.format(*row) + "\n" for row in rows)


def commas(text):
    return text.replace(".", ",")


def denoised(outcome):
    assert not outcome.error, outcome.error
    return [signal.name for signal in outcome.signals]


def readings(text, pattern=r"[-+]?\d\.\d{4,}"):
    return np.array(re.findall(pattern, text), float)


LAYOUTS = {
    "plain": "time,volts\n" + lines("{},{}"),
    "no header": lines("{},{}"),
    "no final newline": "time,volts\n" + lines("{},{}").rstrip(),
    "crlf": ("time,volts\n" + lines("{},{}")).replace("\n", "\r\n"),
    "cr": ("time,volts\n" + lines("{},{}")).replace("\n", "\r"),
    "preamble": "#Device: X1, rev 2\n#Rate,100\n\nTime (s),Ch1\n" + lines("{},{}"),
    "title and units": "Run 7\n\ntime,volts\ns,V\n" + lines("{},{}"),
    "dashes for units": "time,volts\n,-\n" + lines("{},{}"),
    "footer": "time,volts\n" + lines("{},{}") + "\nTotal,12.5\nEnd of export\n",
    "unlabelled total": "time,volts\n" + lines("{},{}") + ",1.25\n",
    "blank rows": "time,volts\n" + lines("{},{}\n,\n"),
    "comments": "time,volts\n"
    + lines("{},{}", ROWS[:99])
    + "# pause\n"
    + lines("{},{}", ROWS[99:]),
    "repeated header": "t,v\n" + lines("{},{}", ROWS[:99]) + "t,v\n" + lines("{},{}", ROWS[99:]),
    "cut-off row": "time,volts\n" + lines("{},{}") + "4.0",
    "trailing separator": "time,volts,\n" + lines("{},{},"),
    "quoted": '"time","volts"\n' + lines('"{}","{}"'),
    "spaces after commas": "time, volts\n" + lines("{}, {}"),
    "aligned": "   time      volts\n" + lines("{:>7}{:>11}"),
    "tabs and decimal commas": "time\tvolts\n" + commas(lines("{}\t{}")),
    "semicolons": "sep=;\nZeit;Spannung\n" + commas(lines("{};{}")),
    "quoted decimal commas": "time,volts\n" + commas(lines('"{}"|"{}"')).replace("|", ","),
    "axis second": "volts,time\n" + lines("{1},{0}"),
    "falling axis": "nm,abs\n" + lines("{},{}", [(900 - k, v) for k, (_, v) in enumerate(ROWS)]),
    "text beside": "time,note,volts\n" + lines('{},"ok, fine",{}'),
    "metadata beside": "Length,400,,{},{}\nUnits,V,,{},{}\n".format(*ROWS[0], *ROWS[1])
    + lines(",,,{},{}", ROWS[2:]),
    "names, units and more": '"LOG","site 1","x","y"\n"time","volts"\n"s","V"\n"","Avg"\n'
    + lines("{},{}"),
    "labelled values": "Starting...\n" + lines("t:{}\tvolts:{}"),
    "labelled and spaced": lines("t = {}, volts = {}"),
    "start time and rate": "1710024600.0\n4\n" + lines("{1}"),
    "sections": "$DATA:\n" + lines("{1}") + "$ROI:\n0\n$PRESETS:\n3\n",
    "results above": "peak,area\n"
    + lines("{},{}", enumerate(gaussian(20).round(2)))
    + "\ntime,volts\n"
    + lines("{},{}"),
    "one column": "volts\n" + lines("{1}"),
    "final semicolons": lines("{},{};"),
    "remarks on the last rows": "t v\n"
    + lines("{} {}", ROWS[:-3])
    + lines("{} {} Provisional", ROWS[-3:]),
    "one row": ",".join(value for _, value in ROWS) + "\n",
    "units in cells": "time,volts\n" + lines("{},{} V"),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_layout_gives_the_same_numbers_and_keeps_everything_else(layout):
    text = LAYOUTS[layout]
    outcome, output = treat(text)
    assert len(denoised(outcome)) == 1
    assert (outcome.signals[0].diagnostics.samples, outcome.signals[0].diagnostics.missing) == (
        N,
        0,
    )
    number = r"-?\d,\d{4,}" if re.search(r"\d,\d{4}", text) else r"-?\d\.\d{4,}"
    found = [float(each.replace(",", ".")) for each in re.findall(number, output.decode())]
    np.testing.assert_allclose(found, denoise(wave(N).round(4)).signal, atol=1e-4)
    assert re.sub(" *" + number, "#", output.decode()) == re.sub(" *" + number, "#", text)
    assert treat(text, strength=0)[1] == text.encode()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
def test_encodings_are_kept(encoding):
    text = "Zeit [µs],Temperatur [°C]\n" + lines("{},{}")
    outcome, output = treat(text.encode(encoding))
    assert denoised(outcome) == ["Temperatur [°C]"]
    assert output == treat(text)[1].decode().encode(encoding)


@pytest.mark.parametrize("negative", [r"(\1)", r"\1-", "\u2212\\1"])
def test_other_spellings_of_negative_numbers(negative):
    text = re.sub(r"-([\d.]+)", negative, LAYOUTS["plain"])
    assert treat(text)[1] == treat(LAYOUTS["plain"])[1]


def test_new_cells_keep_notation_and_alignment():
    scientific = lines("{:.1e},{:+.3E}", zip(np.arange(90) / 10, wave(90), strict=True))
    assert re.fullmatch(r"(\d\.\de.\d\d,[-+]\d\.\d{3,}E.\d\d\n){90}", treat(scientific)[1].decode())
    assert len(set(map(len, treat(LAYOUTS["aligned"])[1].splitlines()))) == 1


@pytest.mark.parametrize(("scale", "form"), [(20, "{:.0f}"), (1e-9, "{:.2e}"), (1e6, "{:,.0f}")])
def test_rounding_adds_no_visible_error(scale, form):
    cells = [form.format(value) for value in scale * wave()]
    output = treat("t\tv\n" + lines("{}\t{}", enumerate(cells)), decimal=".")[1].decode()
    expected = denoise([float(cell.replace(",", "")) for cell in cells])
    found = np.loadtxt(output.splitlines()[1:])[:, 1]
    assert np.std(found - expected.signal) < 0.02 * expected.sigma


def test_only_measurements_are_denoised_and_the_rest_is_explained():
    at = np.arange(N)
    columns = {
        "date": np.datetime64("2024-01-01") + at.astype("m8[D]"),
        "n": at + 1,
        "month": at // 10 % 12 + 1,
        "sensor_id": np.random.default_rng(0).integers(1000, 1009, N),
        "ok": (gaussian(N) > 0) * 1,
        "gain": np.full(N, 2.5),
        "site": ["north"] * N,
        "level": wave(N).round(3),
    }
    rows = zip(*columns.values(), strict=True)
    text = ",".join(columns) + "\n" + lines(",".join(["{}"] * len(columns)), rows)
    outcome, output = treat(text)
    assert denoised(outcome) == ["level"]
    assert {name for name, _ in outcome.left_alone} == set(columns) - {"level"}
    assert re.sub(r",[^,]*\n", "", output.decode()) == re.sub(r",[^,]*\n", "", text)


@pytest.mark.parametrize(
    ("header", "row", "name", "unit"),
    [
        ('"TIMESTAMP","Air"\n"TS","Deg C"\n"","Avg"\n', "{},{}", "Air", "Deg C"),
        ("Model,X200\ntime,volts\n", "{},{}", "volts", ""),
        ("x-axis,1\nsecond,Volt\n", "{},{}", "1", "Volt"),
        (
            '"Trace","CH1"\n"Size",400\n"Unit","V"\n"Rate",1E2\n"Time","10:11"\n\n',
            ",{1}",
            "CH1",
            "V",
        ),
        ("#Wave\t\t#Intensity\n", "{}\t{}", "Intensity", ""),
        ("~A  DEPTH   GR\n", " {:>6} {:>8}", "GR", ""),
        ("Time (s)   Cell voltage\n", " {:>6} {:>8}", "Cell voltage", ""),
        ('"time" "y"\n', '"a" {} {}', "y", ""),
        ("", "t:{} ch1:{}", "ch1", ""),
    ],
)
def test_names_are_found_and_append_extends_them(header, row, name, unit):
    outcome, output = treat(header + lines(row), append=True)
    assert [(signal.name, signal.unit) for signal in outcome.signals] == [(name, unit)]
    found = [(signal.name, signal.unit) for signal in treat(output)[0].signals]
    assert found == [(name, unit), (f"{name}_denoised", unit)]
    assert f"{name}_denoised".encode() in output


def test_uncertainties_and_totals_are_left_and_a_falling_mass_and_an_angle_are_not():
    columns = {
        "mass": 100 - np.arange(N) ** 1.2 / 20 + 0.01 * gaussian(N),
        "sigma_mass": 1 + 0.1 * gaussian(N),
        "steps": np.cumsum(np.random.default_rng(0).integers(0, 5, N)),
        "heading": 10 * gaussian(N) % 360,
    }
    outcome, _ = treat(table_text(*columns.values(), header=",".join(["time", *columns])))
    assert denoised(outcome) == ["mass", "heading"]
    assert outcome.signals[1].diagnostics.largest_change is None  # it is one steady direction


def test_a_column_without_noise_keeps_its_bytes():
    text = table_text(np.arange(N) // 50 % 3 * 0.7)
    assert treat(text, columns=("volts",))[1] == text.encode()


@pytest.mark.parametrize("wanted", ["B", "3", " b "])
def test_a_column_is_chosen_by_name_in_any_case_or_by_number(wanted):
    outcome, _ = treat(table_text(wave(), wave(seed=1), header="t,a,b"), columns=(wanted,))
    assert denoised(outcome) == ["b"] and ("a", "not chosen") in outcome.left_alone


def test_a_wrong_name_lists_the_right_ones():
    assert "1 (time), 2 (volts)" in treat(table_text(wave()), columns=("amps",))[0].error


@pytest.mark.parametrize("layout", ["plain", "title and units", "semicolons", "aligned", "quoted"])
def test_append_adds_a_column_that_reads_back(layout):
    plain = treat(LAYOUTS[layout])[0].signals[0]
    outcome, _ = treat(treat(LAYOUTS[layout], append=True)[1])
    assert denoised(outcome) == [plain.name, f"{plain.name}_denoised"]
    old, new = (signal.diagnostics for signal in outcome.signals)
    assert old.sigma == plain.diagnostics.sigma and new.sigma < 0.1 * old.sigma


def test_an_appended_name_is_no_formula():
    output = treat(table_text(wave(), header="t,=2+3"), append=True)[1]
    assert output.startswith(b"t,=2+3,'=2+3_denoised\n")


@pytest.mark.parametrize(
    "marker", ["", "NaN", "NA", "#N/A", "-inf", "-99.99", "-9999", "-6999", "ERR"]
)
def test_a_missing_value_is_counted_and_left_as_typed(marker):
    rows = [*ROWS[:200], (ROWS[200][0], marker), *ROWS[201:]]
    outcome, output = treat("time,volts\n" + lines("{},{}", rows))
    assert outcome.signals[0].diagnostics.missing == 1 and f"\n2.00,{marker}\n".encode() in output
    assert np.abs(readings(output.decode()) - np.delete(denoise(wave()).signal, 200)).max() < 0.15
    if marker == "ERR":
        assert "'ERR' on line 202" in outcome.signals[0].diagnostics.warnings[0]


def test_an_odd_marker_must_repeat_or_be_named():
    values = wave()
    values[100] = 500
    assert treat(table_text(values))[0].signals[0].diagnostics.missing == 0
    assert treat(table_text(values), missing=("500",))[0].signals[0].diagnostics.missing == 1
    values[[200, 300]] = 500
    assert treat(table_text(values))[0].signals[0].diagnostics.missing == 3


def test_one_signal_over_several_values_to_a_line_is_read_in_order():
    values = (np.sin(np.arange(N) / 3) + 0.05 * gaussian(N)).round(4)
    text = "NPTS= 400, DT= .01 SEC\n" + lines(" {:7.4f}" * 5, values.reshape(-1, 5))
    found = readings(treat(text)[1].decode())
    np.testing.assert_allclose(found, denoise(values).signal, atol=1e-4)
    assert len(treat(text, axis=0)[0].signals) == 5


@pytest.mark.parametrize("bad", [slice(60), slice(5, 6), slice(380, 381)])
def test_text_in_a_first_column_that_is_no_axis_is_a_bad_reading(bad):
    rows = np.array([(f"S{at}", value, value) for at, (_, value) in enumerate(ROWS)])
    rows[bad, 1] = "<0.5"
    outcome, _ = treat("sample,no2,o3\n" + lines("{},{},{}", rows))
    assert denoised(outcome) == ["no2", "o3"] and outcome.signals[1].diagnostics.samples == N
    assert "'<0.5' on line" in outcome.signals[0].diagnostics.warnings[0]


def test_a_marker_found_in_one_column_holds_in_the_next():
    small, large = wave(), 1000 + 100 * wave(seed=1)
    small[::50] = large[::50] = -200
    outcome, _ = treat(table_text(small, large, header="t,a,b"))
    assert [signal.diagnostics.missing for signal in outcome.signals] == [8, 8]


@pytest.mark.parametrize(
    ("step", "form"),
    [(7 * 24 * 60, "%Y %m %d"), (30, "%j %H%M"), (60, "%Y%m%d%H"), (30, "%Y%m%d%H%M")],
)
def test_dates_as_plain_numbers_are_left_alone_and_have_no_jumps(step, form):
    stamps = (f"{datetime(2020, 1, 1) + timedelta(minutes=step * k):{form}}" for k in range(N))
    (signal,) = treat(lines("{} {:.4f}", zip(stamps, wave(), strict=True)))[0].signals
    assert signal.column == len(form.split()) + 1 and not signal.diagnostics.warnings


def test_columns_may_differ_in_length():
    text = "t,a,b\n" + lines("{0},{1},{1}", ROWS[:150]) + lines("{},{},", ROWS[150:])
    accounts = [signal.diagnostics for signal in treat(text)[0].signals]
    assert [(each.samples, each.missing) for each in accounts] == [(N, 0), (150, 0)]


@pytest.mark.parametrize(
    "spell",
    [
        lambda second: second,
        lambda second: np.datetime64("2024-02-29T23:58:00") + np.timedelta64(second, "s"),
        lambda second: f"{second // 3600 + 1}/03/2024 {second // 60 % 60}:{second % 60:02}:00",
        lambda second: f"10:{second // 60:02}:{second % 60:02}.5",
    ],
)
def test_a_jump_in_time_splits_the_signal(spell):
    times, values = [*range(100), *range(1000, 1100)], np.repeat([0, 1], 100) + 0.3 * gaussian(200)
    outcome, output = treat(lines("{},{:.4f}", zip(map(spell, times), values, strict=True)))
    assert "jumps before sample 101" in outcome.signals[0].diagnostics.warnings[0]
    expected = denoise(values.round(4), breaks=[100]).signal
    np.testing.assert_allclose(readings(output.decode()), expected, atol=1e-4)


def test_jitter_and_uneven_sampling_pass_quietly_and_reach_the_estimator():
    for steps in (1 + 0.1 * gaussian(N), np.repeat([1, 3], N // 2)):
        times = np.cumsum(steps).round(3)
        values = 5 * np.sin(times / 30) + 0.1 * gaussian(N, 1)
        text = "time,v\n" + lines("{},{:.4f}", zip(times, values, strict=True))
        (signal,) = (each for each in read_sheet(text.encode(), Reading()).fields if each.axis)
        np.testing.assert_array_equal(signal.axis.positions, times)
        assert not signal.notes and not signal.breaks
        assert not treat(text)[0].signals[0].diagnostics.warnings


def test_two_readings_get_a_message_with_both_flags():
    text = lines("{},{}", np.random.default_rng(0).integers(10, 99, (N, 2)))
    assert re.search("two integers, or one number.*--delimiter.*--decimal", treat(text)[0].error)
    assert len(treat(text, delimiter=",")[0].left_alone) == 2
    assert len(treat(text, decimal=",")[0].left_alone) == 1
    # Numbers in no order are denoised only if they are named.
    assert len(treat(text, delimiter=",", columns=("1", "2"))[0].signals) == 2
    assert len(treat(text, decimal=",", columns=("1",))[0].signals) == 1


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "it is empty"),
        (b"time,volts\n", "no rows of numbers"),
        (b"\xef\xbb\xbf", "no rows of numbers"),
        (np.random.default_rng(0).bytes(5000), "binary"),
        (b"PK\x03\x04" + bytes(99), "spreadsheet"),
        (b"\x1f\x8b\x08" + bytes(99), "compressed"),
        (b"1,2\n" * 50 + b"x" * 70_000, "over 65,535 bytes"),
        ((b"1.5," * 100_001 + b"\n") * 17, "100,000 columns"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_table_is_refused(content, cause):
    assert cause in treat(content)[0].error


def test_a_row_with_text_for_its_axis_passes_through_with_a_note():
    lines = table_text(wave(200)).splitlines(keepends=True)
    lines[50:52] = ["reset,1.2345\n", "# gain,2\n"]
    outcome, output = treat("".join(lines))
    assert output.decode().splitlines(keepends=True)[50:52] == lines[50:52]
    assert outcome.signals[0].diagnostics.warnings[0].endswith("'reset' on line 51")


def test_a_large_table_does_not_depend_on_its_threads():
    rows = table_text(wave(60_000), wave(60_000, 1), header="time,left,right").splitlines()
    rows[40_000] = "# a remark, far into the file"
    write("in.csv", "\n".join(rows))
    one, two = (run("denoise", "in.csv", "--append", "-j", jobs).stdout for jobs in (1, 2))
    assert one == two and one.startswith(b"time,left,left_denoised,right,right_denoised\n")
    assert one.count(b"_denoised") == 2 and one.count(b"# a remark") == 1
