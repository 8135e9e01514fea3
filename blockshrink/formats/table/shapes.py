"""What a cell holds, told from its shape: its bytes with every digit replaced by 0.

A million cells have a few dozen shapes, so each shape is parsed once, and gives the weights that
turn the digits of all its cells into numbers.
"""

import re
from dataclasses import dataclass
from enum import IntEnum
from functools import cache

import numpy as np

from blockshrink.arrays import Floats

TO_SHAPE = bytes.maketrans(b"123456789", b"0" * 9)
PADDING = b" \t\r\0\"'"
LABEL = rb"[A-Za-z]\w* ?[:=] *"
"""What a microcontroller prints before each value."""
MONTHS = tuple(b"jan feb mar apr may jun jul aug sep oct nov dec".split())

_MISSING = re.compile(
    rb"[-+]?(nan|inf|infinity|0\.#(inf|ind|qnan)0*)|#?n/?a|n\.a\.|null|none|nat|<na>|-+|\?|\."
    rb"|#(div/0|value|num|ref|null)!",
    re.IGNORECASE,
)
_MONTH = rb"(?:%b)[a-z]*\.?" % b"|".join(MONTHS)
TIME = re.compile(
    rb"\[?(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +)?"
    rb"(?P<date>0{1,4}(?P<mark>[-/.])0{1,2}(?P=mark)0{1,4}|0000-00"
    rb"|0{1,4}[-/ ]%b[-/ ]0{2,4}|%b +0{1,2},? 0000)?[T_, ]*"
    rb"(?:(?P<clock>0+:00?(?::00?)?)(?:[.,:](?P<fraction>0+))? ?(?P<half>[ap]m)?)?"
    rb"(?<=[0m ]) ?(?:Z|UTC|GMT)?(?:[-+]00:?(?:00)?)?\]?" % (_MONTH, _MONTH),
    re.IGNORECASE,
)


class Kind(IntEnum):
    EMPTY = 0
    MISSING = 1
    TEXT = 2
    TIME = 3
    NUMBER = 4


@dataclass(frozen=True, eq=False)
class Shape:
    """The number, if any, lies at `span` within `text`. `exponent` is its letter, or empty."""

    kind: Kind
    text: bytes = b""
    span: tuple[int, int] = (0, 0)
    sign: bytes = b""
    decimals: int = 0
    exponent: bytes = b""
    exponent_digits: int = 0
    grouped: bool = False
    unit: bytes = b""
    weights: Floats | None = None

    def values(self, digits: Floats) -> Floats:
        """The numbers in cells of this shape, given their bytes less 48, one cell to a row."""
        assert self.weights is not None
        mantissa = digits @ self.weights[0]
        if not self.exponent:
            return np.asarray(mantissa / 10.0**self.decimals)
        power = (digits @ self.weights[1] - self.decimals).clip(-308, 308)
        scale = 10.0 ** np.abs(power)  # dividing by an exact power keeps short decimals exact
        with np.errstate(over="ignore"):
            return np.asarray(np.where(power < 0, mantissa / scale, mantissa * scale))


EMPTY, MISSING, TEXT = Shape(Kind.EMPTY), Shape(Kind.MISSING), Shape(Kind.TEXT)


@cache
def _number(decimal: bytes, labelled: bool) -> re.Pattern[bytes]:
    group = rb"(?:[%b' ]|\xc2?\xa0|\xe2\x80\xaf)" % (b"." if decimal == b"," else b",")
    return re.compile(
        rb"[ \t\0\"']*(?:%b)?(?P<number>(?P<sign>[-+]|\xe2\x88\x92|(?P<bracket>\())?(?=\%b?0)"
        rb"(?P<whole>(?P<grouped>0{1,3}(?:%b000)+)|0*)(?:\%b(?P<fraction>0*))?"
        rb"(?:(?P<letter>[eEdD])(?P<power>[-+]?0{1,3}))?"
        rb"(?(bracket)\)|(?(sign)|(?P<trailing>-)?)))"  # the negatives of bookkeepers
        rb" ?(?P<unit>[%%A-Za-z\x80-\xff][A-Za-z/\x80-\xff]{0,4})?[ \t\r\0\"';]*"
        % (LABEL * labelled, decimal, group, decimal)
    )


def parse_shape(text: bytes, decimal: bytes, labelled: bool) -> Shape:
    core = text.strip(PADDING)
    if not core:
        return MISSING if b'""' in text else EMPTY
    if _MISSING.fullmatch(core):
        return MISSING
    if not (number := _number(decimal, labelled).fullmatch(text)):
        return Shape(Kind.TIME, text) if TIME.fullmatch(core) else TEXT

    sign, power = number["sign"] or number["trailing"] or b"", number["power"] or b""
    mantissa_end = number.start("letter") if power else number.end("number")
    weights = np.zeros((2, len(text)))
    weights[0] = place_values(text, number.start("whole"), mantissa_end)
    weights[0] *= 1 if sign in (b"", b"+") else -1
    if power:
        weights[1] = place_values(text, *number.span("power")) * (-1 if b"-" in power else 1)
    return Shape(
        Kind.NUMBER,
        text,
        span=number.span("number"),
        sign=sign,
        decimals=len(number["fraction"] or b""),
        exponent=number["letter"] or b"",
        exponent_digits=power.count(b"0"),
        grouped=bool(number["grouped"]),
        unit=number["unit"] or b"",
        weights=weights,
    )


def place_values(text: bytes, start: int, stop: int) -> Floats:
    """What each byte is worth if the digits from `start` to `stop` are read as one integer."""
    digits = [at for at in range(start, stop) if text[at] == ord("0")]
    weights = np.zeros(len(text))
    weights[digits[::-1]] = 10.0 ** np.arange(len(digits))
    return weights
