"""Generated layouts, and files damaged at random."""

import io
import re

import numpy as np
import pytest
import soundfile
from support import table_text, treat, wave

from blockshrink import denoise

PREAMBLE = ["Instrument X-200", "# serial 4711", "", "Gain{0}2{0}auto", "Date: 2024-01-31 10:00"]
FOOTER = ["", "End of data", "# checksum 77", "Points{0}many"]


def random_table(rng):
    """A table's bytes, its encoding, and the columns in it. Only they have five decimals."""

    def pick(options):
        return options[rng.integers(len(options))]

    n, delimiter = int(rng.integers(40, 200)), pick([",", ";", "\t", "  ", ", ", "|"])
    decimal = "." if "," in delimiter else pick(".,")
    quote = pick(["", "", '"'])
    columns = [wave(n, seed).round(5) for seed in rng.integers(99, size=rng.integers(1, 4))]
    cells = [[f"{value:.5f}".replace(".", decimal) for value in column] for column in columns]
    names = [f"kanal_{letter}µ" for letter in "abc"[: len(cells)]]
    extras = {
        "time": [f"{at / 4:.2f}".replace(".", decimal) for at in range(n)],
        "stamp": [f"2024-01-01T00:{at // 60:02}:{at % 60:02}" for at in range(n)],
        "site": ["lab"] * n,
    }
    for name in ["time", *rng.permutation(["stamp", "site"])[: rng.integers(3)]]:
        at = rng.integers(len(cells) + 1)
        cells.insert(at, extras[name])
        names.insert(at, name)
    rows = [names] * pick([0, 1, 1]) + list(zip(*cells, strict=True))
    end = pick(["", "", delimiter])
    body = [delimiter.join(quote + cell + quote for cell in row) + end for row in rows]
    for _ in range(pick([0, 0, 3])):
        body.insert(rng.integers(len(body)), "")
    above, below = (
        [line.format(delimiter) for line in rng.permutation(each)[: rng.integers(4)]]
        for each in (PREAMBLE, FOOTER)
    )
    newline, encoding = pick(["\n", "\r\n", "\r"]), pick(["utf-8", "utf-8-sig", "utf-16", "cp1252"])
    text = newline.join(above + body + below) + pick(["", newline])
    return text.encode(encoding), encoding, columns


@pytest.mark.parametrize("seed", range(150))
def test_any_layout_round_trips_and_gives_the_numbers_of_its_clean_form(seed):
    content, encoding, columns = random_table(np.random.default_rng(seed))
    assert treat(content, strength=0)[1] == content
    before, after = content.decode(encoding), treat(content)[1].decode(encoding)
    number = r" *(-?\d[.,]\d{5,})"
    found = np.array([each.replace(",", ".") for each in re.findall(number, after)], float)
    expected = denoise(np.column_stack(columns), axis=0).signal
    np.testing.assert_allclose(found, expected.ravel(), atol=2e-5)
    assert re.sub(number, "#", after) == re.sub(number, "#", before)


def specimen(kind):
    if kind == "csv":
        return table_text(wave(60), wave(60, 1), header='t,"a b",c').encode()
    buffer = io.BytesIO()
    if kind == "npy":
        np.save(buffer, wave(60).reshape(2, 30))
    else:
        soundfile.write(buffer, wave(60).reshape(30, 2) / 9, 8000, format=kind.upper())
    return buffer.getvalue()


def damaged(content, rng):
    data = bytearray(content)
    pieces = [b"\0" * 4, b"\xff" * 4, b'"', b"\n", b",", b"e999", b"-", b";", b"\t", b"data", b""]
    for _ in range(rng.integers(1, 5)):
        at = int(rng.integers(len(data) if rng.random() < 0.4 else min(len(data), 80)))
        piece = pieces[rng.integers(len(pieces))] if rng.random() < 0.6 else rng.bytes(1)
        data[at : at + rng.choice([0, len(piece), len(piece), 7])] = piece
    return bytes(data[: rng.integers(1, len(data))] if rng.random() < 0.15 else data)


@pytest.mark.parametrize("kind", ["csv", "npy", "wav", "rf64", "wavex", "aiff", "flac"])
@pytest.mark.parametrize("seed", range(3))
def test_damage_gives_a_result_or_a_message_and_never_a_crash(kind, seed):
    rng = np.random.default_rng(seed)
    for _ in range(40):
        content = damaged(specimen(kind), rng)
        outcome, output = treat(content, ".bin")
        assert output or re.search(r"\. [A-Z]", outcome.error)  # a cause, then a remedy
        if output and kind == "csv":
            assert treat(content, strength=0)[1] == content
