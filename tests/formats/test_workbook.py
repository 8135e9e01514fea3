"""Workbooks: read like the same table as CSV, and changed only in their measurements."""

import io
import re
import tracemalloc
import zipfile
from datetime import datetime, time, timedelta
from pathlib import Path

import numpy as np
import openpyxl
import pytest
import xlsxwriter
from support import listing, report, run, treat, wave, write

from blockshrink import formats
from blockshrink.formats.archive import MAX_UNPACKED
from blockshrink.formats.document import Reading

N = 120
SHEET = "xl/worksheets/sheet1.xml"
TIMES = [k / 8 for k in range(N)]
START = datetime(2024, 2, 28, 23, 30)


def volts(seed=0):
    return wave(N, seed).round(3).tolist()


def table(*columns, header=("time (s)", "volts (V)")):
    return [list(header), *map(list, zip(*(columns or (TIMES, volts())), strict=True))]


def workbook(*sheets, extra=lambda book, sheet: None, code="yyyy-mm-dd hh:mm", **options):
    """Sheets called Run 1, Run 2 and so on. `extra` adds to the first. Formulas have result 7."""
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"default_date_format": code, **options}) as book:
        for number, rows in enumerate(sheets, 1):
            sheet = book.add_worksheet(f"Run {number}")
            for row, values in enumerate(rows):
                for column, value in enumerate(values):
                    if str(value).startswith("=") and options.get("strings_to_formulas", True):
                        sheet.write_formula(row, column, value, None, 7)
                    else:
                        sheet.write(row, column, value)
        extra(book, book.worksheets()[0])
    return file.getvalue()


def parts(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def packed(members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def altered(content, pattern, replacement, part=SHEET):
    members = parts(content)
    members[part], count = re.subn(pattern, replacement, members[part])
    assert count
    return packed(members)


def cells(content, sheet=0, **options):
    """The values as another program reads them."""
    content = Path(content).read_bytes() if isinstance(content, str) else content
    book = openpyxl.load_workbook(io.BytesIO(content), **options)
    return [list(row) for row in book.worksheets[sheet].values]


def column(rows, at):
    return [row[at] for row in rows[1:]]


def denoised(content, **options):
    outcome, output = treat(content, ".xlsx", **options)
    assert not outcome.error
    return output


def as_text(rows):
    width = max(map(len, rows))
    padded = ([*row, *[None] * (width - len(row))] for row in rows)
    return "".join(",".join("" if x is None else str(x) for x in row) + "\n" for row in padded)


def numbers(rows):
    def number(cell):
        return float(cell) if re.fullmatch(r"-?[\d.]+", str(cell)) else None

    return [[number(cell) for cell in row] for row in rows]


# --------------------------------------------------------------------------------------------------
# Reading.


MOMENTS = [START + timedelta(seconds=k * k) for k in range(N)]
LAYOUTS = {
    "plain": table(),
    "titles": [["Run of 3 May"], [], ["time", "volts"], ["s", "mV"], *table()[1:], [], ["n", N]],
    "indented": [[], [], *([None, None, *row] for row in table())],
    "stacked": [*table(), [], ["Again"], *table(TIMES, volts(1), header=("time", "amps"))],
    "beside": table(TIMES, volts(), [None] * N, TIMES, volts(1), header=("t", "a", None, "t", "b")),
    "empty rows": [*table()[:50], [], [], *table()[50:]],
    "dates": table(MOMENTS, volts(), header=("when", "level")),
    "text numbers": table(TIMES, map(str, volts())),
    "strays": table(TIMES, [*volts()[:40], "OVLD", None, "n/a", *volts()[43:]]),
    "keys": table(TIMES * 2, "a" * N + "b" * N, volts() + volts(1), header=("t", "sensor", "v")),
    "along rows": [["time", *TIMES], ["volts", *volts()]],
    "stated rate": [["Sample rate: 250 Hz"], ["volts"], *([each] for each in volts())],
}


@pytest.mark.parametrize("inline", [False, True])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_sheet_gives_what_the_same_table_gives_as_csv(layout, inline):
    expected, text = treat(as_text(LAYOUTS[layout]))
    found, output = treat(workbook(LAYOUTS[layout], constant_memory=inline), ".xlsx")
    assert found.signals and found.left_alone == expected.left_alone
    for ours, theirs in zip(found.signals, expected.signals, strict=True):
        assert (ours.name, ours.unit, ours.group) == (theirs.name, theirs.unit, theirs.group)
        assert ours.axis == theirs.axis and ours.diagnostics.warnings == theirs.diagnostics.warnings
    assert numbers(cells(output)) == numbers(line.split(",") for line in text.decode().splitlines())
    assert numbers(cells(output)) != numbers(cells("in.xlsx"))


@pytest.mark.parametrize("is_1904", [False, True])
@pytest.mark.parametrize(
    ("code", "stamp", "first", "step"),
    [
        (22, lambda k: START + timedelta(minutes=k), 1709163000, 60),
        ("d mmm yy", lambda k: datetime(2024, 1, 1) + timedelta(k), 1704067200, 86400),
        ("hh:mm:ss.000", lambda k: START + timedelta(seconds=k / 4), 1709163000, 0.25),
        ("[$-409]h:mm AM/PM", lambda k: time(9 + k // 60, k % 60), None, 60),
        ("[h]:mm", lambda k: timedelta(hours=k / 2), None, 1800),
    ],
)
def test_dates_are_told_by_their_format(code, stamp, first, step, is_1904):
    rows = table(map(stamp, range(N)), volts(), header=("a", "b"))
    content = workbook(rows, code=code, date_1904=is_1904)
    (signal,) = formats.read(write("in.xlsx", content), Reading(), Path()).signals
    assert np.all(np.diff(signal.axis.positions) == step) and signal.axis.seconds == 1
    assert first is None or signal.axis.positions[0] == first


@pytest.mark.parametrize("code", ['0.0 "days"', r"0.0\ \m\s", "[Red]0.00", "0.0E+00"])
def test_letters_in_a_number_format_make_no_date(code):
    def styled(book, sheet):
        sheet.write_column(1, 1, np.add(volts(), 50), book.add_format({"num_format": code}))

    outcome, output = treat(workbook(table(), extra=styled), ".xlsx")
    assert [signal.name for signal in outcome.signals] == ["volts (V)"]
    assert openpyxl.load_workbook(io.BytesIO(output)).active["B9"].number_format == code


@pytest.mark.parametrize(
    ("pattern", "replacement"),
    [
        (rb'<c r="\w+"', b"<c"),
        (rb'<(c|row) r="\w+"', rb"<\1"),
        (rb"(</?)(?=\w)", rb"\1x:"),
        (rb"(</c>|</v>|<row [^>]*>)", rb"\1\n  <!-- <c> -->"),
    ],
    ids=["no cell references", "no references", "prefixes", "comments"],
)
def test_other_spellings_of_the_xml(pattern, replacement):
    content = workbook(table())
    other = altered(content, pattern, replacement)
    if b"x:" in replacement:
        other = altered(other, b"xmlns=", b"xmlns:x=")
    for append in (False, True):
        assert cells(denoised(other, append=append)) == cells(denoised(content, append=append))


def test_numbers_stored_as_text_stay_text_with_their_decimal_mark():
    commas = table(
        TIMES,
        (f"{each:.4f}".replace(".", ",") for each in volts()),
        volts(1),
        header=("t", "a", "b"),
    )
    rows = cells(denoised(workbook(commas)))
    assert all(re.fullmatch(r"-?\d,\d{4}", cell) for cell in column(rows, 1))
    assert column(rows, 1) != column(commas, 1)
    assert column(rows, 2) == pytest.approx(5 * np.sin(np.arange(N) / 30 + 1), abs=0.8)


def test_sheets_are_told_apart_and_chosen_by_name():
    write("in.xlsx", workbook(table(), [["Only a note"]], table(TIMES, volts(1))))
    done = run("denoise", "in.xlsx", "-o", "out.xlsx", "--report", "report.jsonl")
    names = ["Run 1!volts (V)", "Run 3!volts (V)"]
    assert [line["name"] for line in report()] == names and names[1] in done.stderr
    assert cells("out.xlsx", 2) == cells(denoised(workbook(table(TIMES, volts(1)))))

    content = workbook(table(), table(header=("t", "amps")), table())
    for key, chosen in [("volts (V)", names), (names[1], names[1:]), ("amps", ["Run 2!amps"])]:
        assert [each.name for each in treat(content, ".xlsx", columns=(key,))[0].signals] == chosen


def test_by_and_skip_rows():
    rows = table(range(2 * N), [1, 2] * N, volts() + volts(1), header=("t", "kind", "v"))
    content = altered(workbook([[1, 2, 3], *rows]), rb'(B\d+"><v>2)<', rb"\1.0<")  # as in Java
    outcome, output = treat(content, ".xlsx", by=("kind",), skip_rows=1)
    assert [each.group for each in outcome.signals] == [(("kind", "1"),), (("kind", "2"),)]
    assert cells(output)[:2] == [[1, 2, 3], rows[0]]


def test_a_stray_cell_far_away_spoils_only_its_sheet():
    content = workbook(table(), table(), extra=lambda _, sheet: sheet.write("XFD1048576", 1))
    outcome, output = treat(content, ".xlsx")
    assert "Delete the stray" in dict(outcome.left_alone)["sheet Run 1"]
    assert len(outcome.signals) == 1 and parts(output)[SHEET] == parts(content)[SHEET]


# --------------------------------------------------------------------------------------------------
# Writing.


def furnished(book, sheet):
    chart = book.add_chart({"type": "line"})
    chart.add_series({"values": "='Run 1'!$B$2:$B$99"})
    sheet.insert_chart("H2", chart)
    book.add_chartsheet().set_chart(other := book.add_chart({"type": "line"}))
    other.add_series({"values": "='Run 1'!$B$2:$B$99"})
    sheet.write_comment("B5", "checked")
    sheet.write_column(1, 1, volts(), book.add_format({"bold": True}))
    sheet.write_row("E3", [None] * 4, book.add_format({"border": 1}))
    book.add_vba_project(io.BytesIO(b"macros"), is_stream=True)


def test_only_the_measurements_change_and_the_bytes_repeat():
    content = workbook(table(), [["notes"]], extra=furnished)
    content = altered(
        content, b"<worksheet", b'<worksheet xmlns:mc="m" xmlns:a="a" mc:Ignorable="a"'
    )
    output = treat(content, ".xlsm")[1]
    before, after = parts(content), parts(output)
    assert list(after) == list(before) and "xl/vbaProject.bin" in after
    assert [name for name in before if before[name] != after[name]] == [SHEET]
    value = rb'(<c r="B\d+" s="\d+"><v>)[^<]+'
    assert re.sub(value, rb"\1", after[SHEET]) == re.sub(value, rb"\1", before[SHEET])
    assert treat(content, ".xlsm")[1] == output


def test_a_workbook_with_macros_keeps_its_extension():
    write("in.xlsm", workbook(table(), extra=furnished))
    assert "in .xlsm" in run("denoise", "in.xlsm", "-o", "out.xlsx", status=1).stderr
    assert listing() == ["in.xlsm"]


def test_appended_columns_follow_the_last_in_valid_order():
    rows = table(TIMES, volts(), ["ok"] * N, header=("t", "volts", "note"))
    write("in.xlsm", workbook(rows, extra=furnished))
    run("denoise", "in.xlsm", "-o", "out.xlsm", "--append", "--errors", "errors.xlsm")
    found = cells("out.xlsm")
    assert [row[:3] for row in found] == rows and found[0][3:5] == ["volts_denoised", "volts_error"]
    assert column(found, 3) == column(cells(denoised(workbook(rows))), 1)
    assert column(found, 4) == column(cells("errors.xlsm"), 1)
    xml = parts(Path("out.xlsm").read_bytes())[SHEET]
    assert re.findall(rb'<c r="([A-Z])3"', xml) == [bytes([each]) for each in b"ABCDEFGH"]
    assert b'<dimension ref="A1:H121"' in xml and set(re.findall(rb'spans="(.*?)"', xml)) == {
        b"1:8"
    }


def test_derivatives_residuals_and_errors_are_those_of_csv():
    rows = table(TIMES, volts(), [3.5] * N, header=("time (s)", "volts (V)", "level"))
    for name, content in {"xlsx": workbook(rows), "csv": as_text(rows)}.items():
        run("denoise", write(f"in.{name}", content), "-o", f"d.{name}", "--derivative", 1)
        run("denoise", f"in.{name}", "--errors", f"e.{name}", "--residual", f"r.{name}")
    for name in "der":
        header, *lines = (line.split(",") for line in Path(f"{name}.csv").read_text().splitlines())
        expected = [["#N/A" if x == "nan" else float(x) for x in line] for line in lines]
        assert cells(f"{name}.xlsx") == [header, *expected]
    assert cells("d.xlsx")[0][1] == "d(volts)/d(time) (V/s)"


def test_error_cells_are_missing_values_and_stay_errors():
    content = altered(workbook(table()), rb'"B9"><v>[^<]+', rb'"B9" t="e"><v>#DIV/0!')
    row = openpyxl.load_workbook(io.BytesIO(denoised(content, append=True))).active[9]
    assert [(cell.value, cell.data_type) for cell in row[1:]] == [("#DIV/0!", "e")] * 2


@pytest.mark.parametrize("name", ["=1+1", "@x", '<b> & "µ', "+volts"])
def test_text_stays_text(name):
    write("in.xlsx", workbook(table(header=("t", name)), strings_to_formulas=False))
    run("denoise", "in.xlsx", "-o", "out.xlsx", "--append")
    twin = openpyxl.load_workbook("out.xlsx").active["C1"]
    assert (twin.value, twin.data_type) == (f"{name}_denoised", "s")
    run("denoise", "in.xlsx", "-o", "out.csv")
    assert Path("out.csv").read_text(encoding="utf_8")[len("t,")] in "'\""


def declared(book, sheet):
    sheet.add_table(0, 0, N, 1, {"name": "Log", "columns": [{"header": "t"}, {"header": "volts"}]})


def test_a_declared_table_is_renamed_with_its_header():
    write("in.xlsx", workbook(table(), extra=declared))
    run("denoise", "in.xlsx", "-o", "out.xlsx", "--derivative", 1)
    names = openpyxl.load_workbook("out.xlsx").active.tables["Log"].column_names
    assert names == cells("out.xlsx")[0] == ["t", "d(volts)/d(t)"]

    write("in.xlsx", workbook(table(), [["=SUM(Log[volts])"]], extra=declared))
    assert (
        "--append" in run("denoise", "in.xlsx", "-o", "2.xlsx", "--derivative", 1, status=1).stderr
    )
    assert not Path("2.xlsx").exists()


@pytest.mark.parametrize(
    ("formula", "is_stale"),
    [
        ("=AVERAGE('Run 1'!B2:B99)", True),
        ("=SUM('Run 1'!$A:$B)", True),
        ("=SUM('Run 1'!5:5)", True),
        ("=C1*2", True),
        ("=SUM(readings)", True),
        ("=OFFSET('Run 1'!A5,0,1)", True),
        ("=INDIRECT(D1)", True),
        ("=SUM('Run 1:Run 2'!B5)", True),
        ("=LOG10(MAX('Run 1'!A2:A99))*1E+3", False),
        ("=IF(TRUE,B2,\"'Run 1'!B2\")", False),
    ],
)
def test_a_formula_loses_its_result_if_a_change_may_reach_it(formula, is_stale):
    content = workbook(table(), [[formula, None, "='Run 1'!B5"]])
    content = altered(content, rb"<calcPr[^>]*>", b"", "xl/workbook.xml")
    outcome, output = treat(content, ".xlsx")
    assert cells(output, 1) == cells(content, 1) and "formulas" in outcome.notes[0]
    assert cells(output, 1, data_only=True) == [[None if is_stale else 7, None, None]]
    assert b'</sheets><calcPr fullCalcOnLoad="1"/>' in parts(output)["xl/workbook.xml"]
    assert cells(denoised(content, append=True), 1, data_only=True) == [[7, None, 7]]


def test_a_shared_formula_reads_other_columns_as_it_fills_more():
    master = rb"""<f t="shared" ref="A1:B1" si="0">'Run 1'!A5</f>"""
    content, part = workbook(table(), [["=1", "=2"]]), "xl/worksheets/sheet2.xml"
    content = altered(content, b"<f>1</f>", master, part)
    content = altered(content, b"<f>2</f>", b'<f t="shared" si="0"/>', part)
    assert cells(denoised(content), 1, data_only=True)[0][1] is None


@pytest.mark.parametrize("as_array", [False, True])
def test_a_column_of_formulas_is_never_overwritten(as_array):
    def doubled(book, sheet):
        if as_array:
            sheet.write_array_formula(1, 2, N, 2, "=2*B2:B121", None, 2 * volts()[0])
            sheet.write_column(2, 2, np.multiply(volts()[1:], 2))
        for row, value in enumerate([] if as_array else volts(), 1):
            sheet.write_formula(row, 2, f"=2*B{row + 1}", None, 2 * value)

    content = workbook([["t", "volts", "twice"], *table()[1:]], extra=doubled)
    outcome, output = treat(content, ".xlsx")
    assert ("twice", "formulas") in outcome.left_alone
    formulas = re.compile(rb"<f.*?</f>").findall
    assert formulas(parts(output)[SHEET]) == formulas(parts(content)[SHEET])
    assert column(cells(output, data_only=True), 2) == [None] * N
    assert "--append" in treat(content, ".xlsx", columns=("twice",))[0].error
    assert cells(denoised(content, columns=("twice",), append=True))[0][3] == "twice_denoised"


def test_a_formula_among_the_values_is_kept():
    outcome, output = treat(altered(workbook(table()), b'"B11">', b'"B11"><f>B10</f>'), ".xlsx")
    assert cells(output)[10][1] == "=B10" and "formulas among the values" in outcome.notes[0]


def test_conversion_to_csv_keeps_dates_and_text():
    rows = [["Tank 4", None, None], *table(MOMENTS, ["ok"] * N, volts(), header=("t", "qc", "v"))]
    run("denoise", write("in.xlsx", workbook(rows)), "-o", "out.csv")
    assert Path("out.csv").read_bytes() == treat(as_text(rows), ".txt")[1]
    run("denoise", write("in.xlsx", workbook(table(), table())), "-o", "both.csv")
    assert len(formats.read(Path("both.csv"), Reading(), Path()).signals) == 2


def test_folders_and_pipes():
    content = workbook(table())
    write("runs/a.xlsx", content), write("runs/~$a.xlsx", b"\x05owner")
    run("denoise", "runs", "--out-dir", "clean")
    run("denoise", "-o", "piped.xlsx", stdin=content)
    outputs = {Path("clean/a.xlsx").read_bytes(), Path("piped.xlsx").read_bytes()}
    assert outputs == {run("denoise", stdin=content).stdout} and listing("clean") == ["a.xlsx"]
    text = as_text(table()).encode()
    refusal = run("denoise", "-o", "no.xlsx", stdin=text, status=1).stderr
    assert "XLSX is not written from other data" in refusal


# --------------------------------------------------------------------------------------------------
# Bad input.


COMPOUND = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(1016)
ENTITY = b'<!DOCTYPE worksheet [<!ENTITY e SYSTEM "notes.txt">]><worksheet'


def with_directory_field(content, offset, value):
    """With other bytes in the archive's entry for its last member."""
    at = content.rindex(b"PK\x01\x02") + offset
    return content[:at] + value + content[at + len(value) :]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda good: good[:-99], "damaged.*Copy it again"),
        (lambda good: good[:2000] + bytes(50) + good[2050:], "damaged"),
        (lambda good: altered(good, b"</sheetData>", b""), "damaged"),
        (lambda good: altered(good, b'r="B9"', b'r="A9"'), "out of order"),
        (lambda good: altered(good, b'"s"><v>1<', b'"s"><v>99<'), "damaged"),
        (lambda good: packed({k: v for k, v in parts(good).items() if k != SHEET}), "is missing"),
        (lambda good: altered(good, b"<worksheet", ENTITY), "DTD"),
        (lambda good: with_directory_field(good, 8, b"\1"), "encrypted.*password"),
        (lambda _: COMPOUND + "EncryptedPackage".encode("utf-16-le"), "encrypted.*password"),
        (lambda _: COMPOUND + "Workbook".encode("utf-16-le"), "legacy XLS.*save it as XLSX"),
        (lambda _: packed({"content.xml": b"<a/>"}), "no XLSX workbook"),
        (lambda _: workbook([["only words"]]), "no rows of numbers"),
    ],
)
def test_a_bad_file_gets_its_cause_and_no_output(spoil, message):
    assert re.search(message, treat(spoil(workbook(table())), ".xlsx")[0].error)


@pytest.mark.parametrize(("stated", "message"), [(MAX_UNPACKED, "over 1 GiB"), (99, "damaged")])
def test_a_large_member_is_refused_unread_whatever_size_it_states(stated, message):
    content = packed(parts(workbook(table())) | {"large": bytes(2**25)})
    content = with_directory_field(content, 24, stated.to_bytes(4, "little"))
    denoised(workbook(table()))  # so that imports do not count
    tracemalloc.start()
    error = treat(content, ".xlsx")[0].error
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert message in error and peak < 2**22
