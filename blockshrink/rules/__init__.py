"""The James-Stein gain, and the blocks and thresholds that make rules of it."""

from collections.abc import Callable

from blockshrink.bases.expansion import OrthonormalCoefficients
from blockshrink.rules import blockwise

BLOCKWISE: dict[
    str, Callable[[OrthonormalCoefficients, blockwise.Tuning], blockwise.BlockThresholds]
] = {
    "geometric": blockwise.geometric,
    "aligned": blockwise.aligned,
    "levels": blockwise.levels,
    "single": blockwise.single,
    "blockjs": blockwise.blockjs,
    "visushrink": blockwise.visushrink,
    "sureshrink": blockwise.sureshrink,
}
