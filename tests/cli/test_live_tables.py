"""What `--live` makes of a stream's bytes, in this process."""

import pickle
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from support import gaussian, left, request, table_text, treat, wave

import blockshrink
from blockshrink.cli.live import LiveSession
from blockshrink.cli.noise_sample import NoiseSource
from blockshrink.formats.document import Reading
from blockshrink.formats.table.live_rows import LONGEST_LINE, LineCutter
from blockshrink.noise.sample import from_sample

N = 900
TRUTH = 5 * np.sin(np.arange(N) / 30)
NOISY = wave(N)


def live(content, delay=128, *, cuts=(), asked=None, **options):
    """The output and the outcome, for input that arrives in parts that end at `cuts`."""
    data = content.encode() if isinstance(content, str) else content
    session = LiveSession(asked or request(**options), delay)
    parts = (data[start:stop] for start, stop in pairwise([0, *cuts, len(data)]))
    output = [each for part in parts for each in session.feed(part)]
    return b"".join([*output, *session.finish()]), session.outcome(None)


def column(output, place=1, skip=1):
    return np.array(
        [float(line.split(b",")[place] or "nan") for line in output.splitlines()[skip:]]
    )


def text(header, lines):
    return "".join(f"{line}\n" for line in [*header, *lines])


def untidy(n, seed):
    """A long table under a preamble, with missing values, a marker and garbled lines."""
    rng = np.random.default_rng(seed)
    lines = [
        f"{at // 2},{'ab'[at % 2]},{v + 9 * (at % 2):.3f}" for at, v in enumerate(wave(n, seed))
    ]
    for at in rng.integers(n, size=6):
        lines[at] = rng.choice(['7,"a', "#@!", "", f"{at // 2},a,", f"{at // 2},b,-9999"])
    return text(["Logger 2", "time,sensor,value"], lines).replace("\n", "\r\n").encode()


@pytest.mark.parametrize(("delay", "n"), [(0, 100), (1, 100), (17, 300), (128, 1500)])
def test_a_row_depends_on_nothing_beyond_its_delay(delay, n):
    lines = untidy(n, seed=1).splitlines(keepends=True)
    whole = live(b"".join(lines), delay)[0].splitlines()
    assert whole != [line.rstrip() for line in lines]
    # What follows has another header, dialect, number style and noise.
    other = text(
        ["x;y"], (f"{at};{v:.6e}".replace(".", ",") for at, v in enumerate(100 * wave(60)))
    )
    for kept in (delay + 3, delay + n // 3, n - 5):
        changed = live(b"".join(lines[:kept]) + other.encode(), delay)[0].splitlines()
        assert changed[: kept - delay] == whole[: kept - delay]


@pytest.mark.parametrize("delay", [0, 1, 2, 7, 128])
def test_a_row_is_out_when_its_delay_is_over(delay):
    session, written = LiveSession(request(), delay), 0
    for arrived, line in enumerate(untidy(delay + 60, seed=2).splitlines(keepends=True), 1):
        written += b"".join(session.feed(line)).count(b"\n")
        assert arrived - delay <= written <= arrived


@pytest.mark.parametrize(
    ("delay", "content", "options"),
    [
        (128, untidy(1500, seed=3), {}),
        (3, table_text(wave(150)).encode(), {"append": True}),
        (64, table_text(wave(1500), wave(1500, 1), header="t,a,b").encode(), {}),
    ],
    ids=["untidy", "appended", "two columns"],
)
def test_the_output_does_not_depend_on_how_the_bytes_arrive(delay, content, options):
    cuts = np.unique(np.random.default_rng(0).integers(len(content), size=len(content) // 20))
    assert live(content, delay, cuts=cuts, **options)[0] == live(content, delay, **options)[0]


def test_lines_are_cut_alike_however_they_arrive():
    rng = np.random.default_rng(0)
    for _ in range(200):
        data = bytes(rng.choice(list(b"ab\r\n"), 12).tolist())
        at_once, by_byte = LineCutter(), LineCutter()
        lines = at_once.cut(data)
        assert lines == [line for at in range(12) for line in by_byte.cut(data[at : at + 1])]
        assert b"".join(lines) + at_once.take_unfinished() == data


@pytest.mark.parametrize(("delay", "most"), [(0, 0.5), (1, 0.4), (8, 0.2)])
def test_short_delays_remove_noise_too(delay, most):
    assert left(column(live(table_text(NOISY[:400]), delay)[0]), TRUTH[:400], NOISY[:400]) < most


GARBLED = [
    b"1.50,0.\xff\xfe@3,1.0\n",
    b"1.51,0.53\n",
    b"1.52,0.5,0.61.53,0.4,0.7\n",
    b"reset,0.5,0.6\n",
    b'1.54,"0.5,0.6\n',
    b"\0\0\0\n",
    b"# 1.55,0.5,0.6\n",
    b"9" * (LONGEST_LINE + 5) + b"\n",
    b"t,a,b\n",
]


def test_garbled_lines_pass_through_and_are_counted():
    lines = table_text(NOISY, wave(N, 1), header="t,a,b").encode().splitlines(keepends=True)
    places = [40 + 90 * k for k in range(len(GARBLED))]
    for place, line in zip(places, GARBLED, strict=True):
        lines.insert(place, line)
    output, outcome = live(b"".join(lines))
    written = output.splitlines(keepends=True)
    assert [written[place] for place in places] == GARBLED
    rows = b"".join(line for at, line in enumerate(written) if at not in places)
    assert left(column(rows), TRUTH, NOISY) < 0.12
    assert "the first is line 41" in outcome.notes[0]


@pytest.mark.parametrize("delay", [8, 128])
def test_only_measurements_change(delay):
    lines = [
        f"{at / 10:.1f},{1000 + at},{at // 100 % 2},ok,{v:.3f},{at % 7}"
        for at, v in enumerate(NOISY)
    ]
    content = text(["Gain,2.5", "time,id,valve,state,volts,packet"], lines).encode()
    output, outcome = live(content, delay)
    for old, new in zip(content.splitlines(), output.splitlines(), strict=True):
        assert (
            old.split(b",")[:4] + old.split(b",")[5:] == new.split(b",")[:4] + new.split(b",")[5:]
        )
    assert [signal.name for signal in outcome.signals] == ["volts"]
    assert left(column(output, 4, skip=2), TRUTH, NOISY) < 0.3


@pytest.mark.parametrize(
    "spell",
    [
        lambda at, v: f"{v:.3f}\n",
        lambda at, v: f"{v:.3f}\r",
        lambda at, v: f"ax:{v:.3f} ay:{-v:.3f}\r\n",
        lambda at, v: f"{at:8d}{v:12.4f}\n",
        lambda at, v: f"{at}\t{v:.4E}\n",
        lambda at, v: f"31.01.2024 10:{at // 60:02d}:{at % 60:02d};{v:.3f} mV\n".replace(
            ".", ","
        ).replace(",", ".", 2),
    ],
    ids=["bare", "returns", "labelled", "aligned", "exponents", "dates"],
)
def test_rows_keep_their_form(spell):
    content = "".join(spell(at, v + 20) for at, v in enumerate(NOISY[:400])).encode()
    output, outcome = live(content)
    without_digits = [each.translate(None, b"0123456789 ") for each in (content, output)]
    assert without_digits[0] == without_digits[1]
    assert 0.4 < outcome.signals[0].diagnostics.sigma < 0.6 and not outcome.notes
    assert sum(map(bytes.__ne__, content.splitlines(), output.splitlines())) > 380


def test_missing_values_and_markers_stay():
    cells = [f"{v:.3f}" for v in NOISY]
    odd = {50: "", 300: "nan", 500: "-9999", 700: "OVLD"}
    lines = [f"{at},{odd.get(at, cell)},{cell}" for at, cell in enumerate(cells)]
    output, outcome = live(text(["time,a,b"], lines))
    rows = [line.split(",") for line in output.decode().splitlines()[1:]]
    assert {at: rows[at][1] for at in odd} == odd
    assert all(rows[at][2] != cells[at] for at in odd)
    assert outcome.signals[0].diagnostics.missing == len(odd)


@pytest.mark.parametrize(("delay", "keys"), [(128, "abc"), (128, "012"), (4, "abc"), (4, "012")])
def test_the_series_of_a_long_table_are_never_mixed(delay, keys):
    levels = 40 * (np.arange(300) % 3)
    truth = np.sin(np.arange(300) / 100) + levels
    noisy = truth + 0.5 * gaussian(300)
    lines = [f"{keys[at % 3]},{v:.3f}" for at, v in enumerate(noisy)]
    # Without an axis, so faint an order may be left alone, as it is in a file.
    assert left(column(live(text([], lines), delay)[0], skip=0), truth, noisy) < 1.001
    timed = (f"{at // 3},{line}" for at, line in enumerate(lines))
    output, outcome = live(text(["time,x,y"], timed), delay)
    assert left(column(output, 2), truth, noisy) < (0.2 if delay > 4 else 0.7)
    assert [signal.group[0][1] for signal in outcome.signals] == list(keys)


def test_a_key_that_changes_late_parts_the_series_at_once():
    truth = np.repeat([0.0, 0.6], [700, 200])
    noisy = truth + 0.5 * gaussian(N)
    lines = (f"{at},{'A' if at < 700 else 'B'},{v:.3f}" for at, v in enumerate(noisy))
    output, outcome = live(text(["time,sensor,value"], lines))
    assert [signal.diagnostics.samples for signal in outcome.signals] == [700, 200]
    assert np.abs(column(output, 2) - truth)[690:710].max() < 0.2


def test_a_restarted_clock_is_a_break():
    truth = np.repeat([0.0, 0.6], 450)
    lines = [f"{at % 450 * 10},{v:.3f}" for at, v in enumerate(truth + 0.5 * gaussian(N))]
    output, _ = live(text(["millis,value"], lines))
    assert np.abs(column(output) - truth)[440:460].max() < 0.2


def test_another_table_is_taken_up():
    second = text(["t;a;b"], (f"{at};{v:.3f};{-v:.3f}" for at, v in enumerate(wave(1200))))
    output, _ = live(table_text(NOISY[:300]) + second)
    last = column(output.replace(b";", b","), skip=1202)
    assert left(last, 5 * np.sin(np.arange(900, 1200) / 30), wave(1200)[900:]) < 0.15


def test_the_noise_is_followed_as_it_changes():
    levels = np.repeat([0.05, 1.0, 0.05], 2000)
    truth = 5 * np.sin(np.arange(6000) / 30)
    noisy = truth + levels * gaussian(6000)
    clean = column(live(table_text(noisy))[0])
    for part in (slice(3000, 4000), slice(4000, 5000), slice(5000, 6000)):
        assert left(clean[part], truth[part], noisy[part]) < 0.5


@pytest.mark.parametrize("delay", [0, 128])
def test_append_extends_the_header_and_every_row(delay):
    content = table_text(NOISY[:200]).encode()
    output, _ = live(content, delay, append=True)
    header, *rows = output.splitlines()
    assert header == b"time,volts,volts_denoised"
    assert [row.rpartition(b",")[0] for row in rows] == content.splitlines()[1:]
    assert np.array_equal(column(output, 2), column(live(content, delay)[0]))


def test_a_derivative_is_renamed_and_in_the_units_of_the_axis():
    content = table_text(NOISY, header="time (s),x (m)")
    output, _ = live(content, derivative=1)
    assert output.splitlines()[0] == b"time (s),d(x)/d(time) (m/s)"
    slope = 5 / 0.3 * np.cos(np.arange(N) / 30)
    assert np.mean((column(output) - slope) ** 2) < 0.02 * np.mean(slope**2)


def test_options_on_columns_strength_and_noise():
    content = table_text(NOISY[:300], wave(300, 1), header="t,a,b").encode()
    assert live(content, strength=0)[0] == content
    output, _ = live(content, reading=Reading(columns=("b",)))
    assert np.array_equal(column(output), column(content))
    assert np.mean(column(output, 2) != column(content, 2)) > 0.9
    assert live(content, sigma=0.3)[1].signals[0].diagnostics.sigma == pytest.approx(0.3)
    learned = NoiseSource(learned={"a": from_sample(0.2 * gaussian(2000))})
    outcome = live(content, asked=replace(request(), noise=learned))[1]
    assert outcome.signals[1].diagnostics.sigma == pytest.approx(0.2, rel=0.1)


def test_spikes_are_kept_or_removed():
    noisy = NOISY.copy()
    noisy[[300, 640]] += 30
    assert np.allclose(column(live(table_text(noisy))[0])[[300, 640]], noisy[[300, 640]], atol=0.01)
    output, outcome = live(table_text(noisy), remove=("spikes",))
    assert np.abs(column(output) - TRUTH).max() < 1
    assert outcome.signals[0].diagnostics.spikes.indices == (300, 640)


def test_hum_is_removed():
    seconds = np.arange(N) / 1000
    noisy = NOISY + 2 * np.sin(2 * np.pi * 50 * seconds)
    lines = (f"{t:.3f},{v:.3f}" for t, v in zip(seconds, noisy, strict=True))
    output, outcome = live(text(["time (s),v"], lines), remove=("hum",))
    assert left(column(output)[300:], TRUTH[300:], noisy[300:]) < 0.02
    assert outcome.signals[0].diagnostics.hum.removed


@pytest.mark.parametrize("sigma", [1.0, None])
def test_related_columns_gain_from_joint(sigma):
    content = table_text(*(TRUTH + gaussian(N, seed) for seed in range(4)), header="t,a,b,c,d")
    apart, together = (
        column(live(content, joint=joint, sigma=sigma)[0]) for joint in (False, True)
    )
    assert np.mean((together - TRUTH) ** 2) < 0.8 * np.mean((apart - TRUTH) ** 2)


def test_a_short_stream_is_denoised_like_the_file():
    content = table_text(NOISY[:100])
    assert np.allclose(column(live(content)[0]), column(treat(content)[1]), atol=0.1)


def drift(n):
    kernel = np.exp(-0.5 * np.linspace(-4, 4, 801) ** 2)
    return np.convolve(gaussian(n + 800, seed=1), kernel / np.linalg.norm(kernel), "valid")


def two_tones(n):
    return np.sin(np.arange(n) / 170) + 0.5 * np.sin(np.arange(n) / 53)


@pytest.mark.parametrize("slow_signal", [drift, two_tones])
def test_the_error_is_near_that_of_the_whole_file(slow_signal):
    truth = slow_signal(8000)
    noisy = truth + 0.2 * gaussian(len(truth))
    output, outcome = live(table_text(noisy))
    error = np.mean((column(output) - truth) ** 2)
    assert error < 1.5 * np.mean((np.asarray(blockshrink.denoise(noisy)) - truth) ** 2)
    assert 1 / 2 < outcome.signals[0].diagnostics.risk / error < 2


def test_what_is_remembered_does_not_grow():
    session = LiveSession(request(basis="haar", rule="geometric"), delay=512)
    part = text([], (f"{v:.3f}" for v in wave(8192))).encode()
    sizes = []
    for _ in range(6):
        assert sum(map(len, session.feed(part)))
        sizes.append(len(pickle.dumps(session)))
    assert sizes[-1] < 1.01 * sizes[1]


def test_one_off_events_survive_the_long_past():
    truth, places = two_tones(4000), np.arange(1500, 3800, 450)
    events = sum(0.8 * np.exp(-0.5 * ((np.arange(4000) - at) / 3) ** 2) for at in places)
    clean = column(live(table_text(truth + events + 0.2 * gaussian(4000)))[0])
    assert np.mean((clean - truth)[places]) > 0.75 * 0.8


def test_values_that_run_along_the_lines_are_left_alone():
    content = text([], (" ".join(f"{v:.3f}" for v in row) for row in wave(2400).reshape(-1, 10)))
    output, outcome = live(content)
    assert output == content.encode() and "--axis 0" in outcome.left_alone[0][1]


@pytest.mark.parametrize("seed", range(6))
def test_damaged_bytes_never_lose_a_line(seed):
    rng = np.random.default_rng(seed)
    data = np.frombuffer(untidy(120, seed), np.uint8).copy()
    data[rng.integers(len(data), size=30)] = rng.choice(list(b'e9,;"\0\xff -:'), 30)
    options = [{}, {"append": True}, {"derivative": 1}][seed % 3]
    output, _ = live(data.tobytes(), [0, 5, 32][seed % 3], **options)
    assert output.count(b"\n") == data.tobytes().count(b"\n")


def test_a_list_of_cases_is_left_alone():
    rng = np.random.default_rng(0)
    lines = (f"{at},{rng.integers(18, 90)},{rng.integers(9000, 90000)}" for at in range(400))
    content = text(["id,age,income"], lines).encode()
    assert live(content)[0] == content


def test_a_signal_without_an_axis_is_still_denoised_at_rest():
    noisy = np.append(NOISY, 0.5 * gaussian(10_000, seed=5))
    output, _ = live(text(["volts"], (f"{v:.3f}" for v in noisy)), delay=1024)
    assert np.var(column(output, 0)[-500:]) < 0.1 * 0.5**2


@pytest.mark.parametrize(
    ("header", "row", "footer"),
    [("channel,counts", "{},{}", ",20456\n"), ("$DATA:", "{1}", "$ROI:\n1\n10 20\n")],
)
def test_totals_and_later_sections_pass_through(header, row, footer):
    counts = np.random.default_rng(0).poisson(60 + 5 * TRUTH[:400])
    content = text([header], (row.format(*pair) for pair in enumerate(counts))) + footer
    output = live(content)[0].decode()
    assert output != content and output.endswith("\n" + footer)


@pytest.mark.parametrize(("delay", "reaction"), [(128, 0), (16, 64)])
@pytest.mark.parametrize("speed", [0.05, 1.3])
def test_rows_get_no_worse_when_the_noise_falls(delay, reaction, speed):
    truth = np.append(np.sin(np.arange(600) / 20), 0.5 * np.sin(speed * np.arange(600)))
    noisy = truth + np.repeat([0.3, 0.003], 600) * gaussian(1200)
    clean, after = column(live(table_text(noisy), delay)[0]), slice(600 + reaction, None)
    assert left(clean[after], truth[after], noisy[after]) < 1
