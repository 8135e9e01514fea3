"""What `-v` adds to the summary: the candidates' shares, Stein's raw estimate, and the blocks."""

import numpy as np

from blockshrink.estimator.account.diagnostics import Diagnostics
from blockshrink.estimator.account.remarks import Fact
from blockshrink.rules.james_stein import Blocks
from blockshrink.text_layout import some_of

SMALLEST_SHARE = 0.005
"""A smaller share would be shown as 0%."""
BLOCK_ROWS = 40
LARGEST_SIGMA = 1e140


def squares_are_in_range(found: Diagnostics) -> bool:
    """False for values so huge or so tiny that a float cannot hold their squares."""
    return 1 / LARGEST_SIGMA < found.sigma < LARGEST_SIGMA


def method_facts(found: Diagnostics) -> list[Fact]:
    """How a signal was denoised, and the checks on that."""
    method = f"{found.rule} in {some_of(found.weights) or found.basis}"
    if found.rule == "auto":
        shares = (
            f"{name} ({share:.0%})"
            for name, share in found.weights.items()
            if share >= SMALLEST_SHARE
        )
        method = f"a James-Stein blend of {', '.join(shares)}"
    facts = [Fact("Noise", found.finding), Fact("Method", method)]
    if squares_are_in_range(found):
        sure = f"{found.sure:.2g} +/- {found.sure_error:.2g}"
        text = f"{sure} in the signal by Stein's raw formula (SURE); reported: {found.risk:.3g}"
        facts.append(Fact("Squared error", text))
    if residual := found.residual:
        text = (
            f"{residual.level:.2f} times the noise, with excess correlation "
            f"{residual.correlation:.2f} and kurtosis {residual.kurtosis:.1f}"
        )
        facts.append(Fact("Residual", text))
    return facts


def block_table(blocks: Blocks) -> list[tuple[str, ...]]:
    """Headings, and a row for each block from coarse to fine. Many fine blocks share rows."""
    count = len(blocks.size)
    starts = np.arange(count)
    if count > BLOCK_ROWS:
        starts = np.unique(np.rint(np.geomspace(1, count, BLOCK_ROWS)).astype(int) - 1)
    stops = np.append(starts[1:], count)
    shrunk = (1 - blocks.gain) * blocks.energy
    per_block = (blocks.size, blocks.energy, shrunk, blocks.risk, blocks.oracle_risk)
    per_row = (np.add.reduceat(figure, starts) for figure in per_block)
    rows: list[tuple[str, ...]] = [("Block", "Size", "Energy", "Shrinkage", "Risk", "Oracle risk")]
    for start, stop, size, energy, removed, risk, oracle in zip(
        starts, stops, *per_row, strict=True
    ):
        rows.append(
            (
                f"{start + 1}-{stop}" if stop > start + 1 else f"{stop}",
                f"{size:,}",
                f"{energy:.4g}",
                f"{removed / (energy or 1):.1%}",
                f"{max(risk, 0):.3g}",  # Stein's estimate can be negative; a risk cannot
                f"{oracle:.3g}",
            )
        )
    return rows
