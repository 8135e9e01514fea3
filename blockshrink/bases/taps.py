"""The orthogonal wavelets, by their names in PyWavelets, and the taps of their filters."""

# PyWavelets also calls `dmey` orthogonal, but it is so only to three digits.
_ORDERS = {"db": range(1, 39), "sym": range(2, 21), "coif": range(1, 18)}
WAVELETS = ("haar", *(f"{family}{order}" for family in _ORDERS for order in _ORDERS[family]))

COMMON_LOW_PASS = {
    "haar": (0.7071067811865476, 0.7071067811865476),
    "db2": (
        0.48296291314453416, 0.8365163037378079, 0.2241438680420134, -0.12940952255126037,
    ),
    "coif1": (
        -0.07273261951252645, 0.3378976624574818, 0.8525720202116004, 0.3848648468648578,
        -0.07273261951252645, -0.015655728135791993,
    ),
    "sym4": (
        0.0322231006040427, -0.012603967262037833, -0.09921954357684722, 0.29785779560527736,
        0.8037387518059161, 0.49761866763201545, -0.02963552764599851, -0.07576571478927333,
    ),
    "sym8": (
        0.0018899503327594609, -0.0003029205147213668, -0.01495225833704823, 0.003808752013890615,
        0.049137179673607506, -0.027219029917056003, -0.05194583810770904, 0.3644418948353314,
        0.7771857517005235, 0.4813596512583722, -0.061273359067658524, -0.1432942383508097,
        0.007607487324917605, 0.03169508781149298, -0.0005421323317911481, -0.0033824159510061256,
    ),
}  # fmt: skip
"""The wavelets of the default method (Daubechies 1992). Listing them spares it a slow import."""


def filter_taps(wavelet: str) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """The taps of the low-pass filter, and of its quadrature mirror, the high-pass filter."""
    low = COMMON_LOW_PASS.get(wavelet)
    if low is None:
        import pywt

        low = tuple(pywt.Wavelet(wavelet).rec_lo)
    return low, tuple((-1) ** k * tap for k, tap in enumerate(reversed(low)))
