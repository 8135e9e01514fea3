"""Errors, derivatives and appended columns, as the table writer lays them out."""

import re
from pathlib import Path

import numpy as np
import pytest
from support import gaussian, run, table_text, wave, write
from table_support import opened, rewritten

from blockshrink.formats.document import Writing
from blockshrink.formats.table.writer import insertions, splice

N = 60
NEW = 1e-3 * np.cos(np.arange(N) / 7)
ERRORS = 2e-5 * (2 + np.sin(np.arange(N)))


def written(content, **writing):
    """The file with NEW and ERRORS put in for each signal, in two chunks."""
    document = opened(content)
    writer = document.writer(Path("out.txt"), Writing(**writing))
    for signal in document.signals:
        writer.put(signal, 0, NEW[:25], ERRORS[:25])
        writer.put(signal, 25, NEW[25:], ERRORS[25:])
    writer.finish()
    return Path("out.txt").read_text(encoding="utf-8")


def table(header, row="{:.1f},{:.2f}"):
    return header + "\n" + "".join(row.format(k / 10, v) + "\n" for k, v in enumerate(wave(N)))


def numbers(text):
    return np.loadtxt(text.splitlines()[1:], delimiter=",").T


def test_errors_stand_in_place_of_the_signal_with_digits_for_their_own_size():
    text = written(table("time,volts"), mode="errors")
    assert text.startswith("time,volts\n0.0,")
    np.testing.assert_allclose(numbers(text)[1], ERRORS, rtol=0.005)


def test_append_with_errors_adds_two_columns():
    text = written(table("time,volts"), mode="append", with_errors=True)
    assert text.startswith("time,volts,volts_denoised,volts_error\n")
    _, old, new, errors = numbers(text)
    np.testing.assert_array_equal(old, wave(N).round(2))
    np.testing.assert_allclose(new, NEW, atol=0.005)
    np.testing.assert_allclose(errors, ERRORS, rtol=0.005)


@pytest.mark.parametrize(
    ("header", "row", "order", "renamed"),
    [
        ("time (s),position (m)", "{:.1f},{:.2f}", 1, "time (s),d(position)/d(time) (m/s)"),
        ("t [ms],x [m]", "{:.1f},{:.2f}", 2, "t [ms],d2(x)/d(t)2 (m/ms^2)"),
        ("time,x\ns,m", "{:.1f},{:.2f}", 1, "time,d(x)/d(time)\ns,m/s"),
        ('"time, s","x"', "{:.1f},{:.2f}", 1, '"time, s","d(x)/d(time)"'),
        ("time,=2+3", "{:.1f},{:.2f}", 1, "time,d(=2+3)/d(time)"),
        ("time,volts", "{:.1f},{:.2f} V", 1, "time,d(volts)/d(time)"),
        ("Run time   Cell voltage", "{:8.1f} {:8.2f}", 1, "Run time   d(Cell voltage)/d(Run_time)"),
        ("volts", "{1:.2f}", 1, "d(volts)/d(sample)"),
    ],
)
def test_a_derivative_is_renamed_and_reads_back(header, row, order, renamed):
    text = written(table(header, row), derivative=order)
    assert text.startswith(renamed + "\n") and " V" not in text
    (signal,) = opened(text).signals
    assert signal.name in renamed and signal.name.startswith("d")
    np.testing.assert_allclose(signal.samples[:], NEW, atol=1e-7)


def test_an_appended_derivative_stands_beside_the_original():
    text = written(table("time (s),x (m)"), mode="append", derivative=1)
    assert text.startswith("time (s),x (m),d(x)/d(time) (m/s)\n")
    np.testing.assert_array_equal(numbers(text)[1], wave(N).round(2))
    np.testing.assert_allclose(numbers(text)[2], NEW, atol=1e-7)


@pytest.mark.parametrize("writing", [{"mode": "errors"}, {"derivative": 1}, {"mode": "residual"}])
def test_a_missing_cell_stays_as_typed(writing):
    text = re.sub(r"\n3\.0,.*", "\n3.0,-9999", table("time,volts"))
    assert "\n3.0,-9999\n" in written(text, **writing)


def test_an_exponent_keeps_its_number_of_digits():
    text = re.sub(r"E(.)", r"E\g<1>0", table("time,volts", "{:.1f},{:.5E}"))
    assert len(re.findall(r"\d\.\d{5}E-00\d\n", written(text))) == N


@pytest.mark.parametrize("seed", range(5))
def test_splicing_matches_slicing(seed):
    rng = np.random.default_rng(seed)
    data = rng.bytes(500)
    starts, stops = np.sort(rng.choice(np.arange(20, 480), 60, replace=False)).reshape(-1, 2).T
    texts = [rng.bytes(int(abs(3 * size))) for size in gaussian(30, seed)]
    expected = bytearray(data[:490])
    for start, stop, text in list(zip(starts, stops, texts, strict=True))[::-1]:
        expected[start:stop] = text
    edits = [insertions(stops[k::2], texts[k::2])._replace(starts=starts[k::2]) for k in (1, 0)]
    assert splice(data, 10, 490, edits) == expected[10:]


@pytest.mark.parametrize("delimiter", [",", " "])
def test_lines_longer_than_a_chunk(delimiter):
    rows = np.sin(np.arange(400_000) / 50).round(4).reshape(2, -1)
    text = "".join(delimiter.join(map("{:.4f}".format, row)) + "\n" for row in rows.tolist())
    output = rewritten(text, lambda signal: signal.samples[:] + 2)
    found = [np.array(line.split(delimiter), float) for line in output.splitlines()]
    np.testing.assert_allclose(found, rows + 2, atol=1e-9)


def test_appended_errors_read_back_as_uncertainties():
    text = written(table("time (s),x (m)"), mode="append", with_errors=True, derivative=1)
    assert [signal.name for signal in opened(text).signals] == ["x (m)", "d(x)/d(time) (m/s)"]


def test_a_row_of_one_table_is_no_header_of_the_next():
    first = table_text(wave(N), wave(N, 1), header="t,a,b")
    write("in.csv", first + table_text(wave(N, 2), wave(N, 3), header="s,V,V"))
    lines = run("denoise", "in.csv", "--derivative", 1).stdout.decode().splitlines()
    assert [at for at, line in enumerate(lines) if "d(" in line] == [0, N + 1]
