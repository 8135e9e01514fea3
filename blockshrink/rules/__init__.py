"""Shrinkage rules: the James-Stein gain, and the blocks and thresholds that make rules of it.

Each rule returns an `Estimate`: what it removed, and the noise that it let through.
"""

from blockshrink.rules import blockwise

BLOCKWISE: dict[str, blockwise.BlockRule] = {
    "geometric": blockwise.geometric,
    "aligned": blockwise.aligned,
    "levels": blockwise.levels,
    "single": blockwise.single,
    "blockjs": blockwise.blockjs,
    "visushrink": blockwise.visushrink,
    "sureshrink": blockwise.sureshrink,
}
