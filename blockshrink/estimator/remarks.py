"""What a signal's owner should know beyond its figures, in plain sentences."""

from blockshrink.estimator.diagnostics import Diagnostics


def remarks(diagnostics: Diagnostics) -> list[str]:
    """What else was removed, what was kept and how to remove it, and any warnings."""
    found = []
    if hum := diagnostics.hum:
        fate = "was removed" if hum.removed else 'was kept; remove="hum" removes it'
        found.append(f"hum of {hum.rms:.3g} at {hum.frequency:.4g} Hz {fate}")
    if spikes := diagnostics.spikes:
        fate = "removed" if spikes.removed else 'kept; remove="spikes" removes them'
        found.append(f"spikes: {spikes.count:,} {fate}")
    if doubtful := diagnostics.doubtful_noise:
        found.append(
            f"{doubtful.sigma:.3g} more may be noise, and was kept; {doubtful.option} removes it"
        )
    advice = diagnostics.residual.advice if diagnostics.residual else ()
    return [*found, *diagnostics.warnings, *advice]
