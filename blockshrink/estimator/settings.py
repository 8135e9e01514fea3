"""The user's choices, checked once."""

import math
from dataclasses import dataclass

from blockshrink.blending.methods import MethodChoice
from blockshrink.errors import require

NOISES = ("auto", "white", "colored", "varying", "counts", "quantized")
REMOVABLE = ("hum", "spikes")


@dataclass(frozen=True, kw_only=True)
class Settings(MethodChoice):
    """How to denoise; `blockshrink.denoise` describes each choice.

    `errors` asks for each sample's standard error.
    """

    strength: float = 1.0
    resolution: float | None = None
    reduce: float | None = None
    sigma: float | None = None
    noise: str = "auto"
    remove: tuple[str, ...] = ()
    hum_frequency: float | None = None
    joint: bool = False
    derivative: int = 0
    errors: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "noise", self.noise.lower())
        object.__setattr__(self, "remove", tuple(name.lower() for name in self.remove))
        require(self.noise in NOISES, f"there is no noise {self.noise!r}. Use {', '.join(NOISES)}")
        for name in ("strength", "sigma"):
            value = getattr(self, name) or 0
            require(0 <= value < math.inf, f"{name} must be 0 or more, and finite, not {value}")
        for name in self.remove:
            require(name in REMOVABLE, f"{name!r} cannot be removed. Use hum, spikes or both")
        require(
            self.hum_frequency is None or 0 < self.hum_frequency < math.inf,
            f"the hum frequency must be above 0 Hz, and finite, not {self.hum_frequency}",
        )
        require(
            self.resolution is None or 0 < self.resolution < math.inf,
            f"the resolution must be a width above 0, and finite, not {self.resolution}",
        )
        require(
            self.reduce is None or 0 <= self.reduce < math.inf,
            f"reduce must be 0 dB or more, and finite, not {self.reduce}",
        )
        require(
            self.reduce is None or not self.derivative,
            "a derivative would magnify the noise that reduce leaves. Drop one of them",
        )
        require(self.derivative in (0, 1, 2), f"derivative must be 1 or 2, not {self.derivative}")

    @property
    def insists(self) -> bool:
        """Whether the user has said that there is noise to remove, or more than would be."""
        is_asked = bool(self.sigma or self.derivative or self.resolution)
        return is_asked or self.noise != "auto" or self.strength > 1

    @property
    def needs_errors(self) -> bool:
        return self.errors or self.risk_from_errors

    @property
    def risk_from_errors(self) -> bool:
        """Whether the risk is the mean square of the standard errors. A named rule has its own."""
        return self.rule == "auto" or self.derivative > 0
