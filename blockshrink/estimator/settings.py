"""The user's choices, checked once."""

import math
from dataclasses import dataclass

from blockshrink.blending.choice import MethodChoice
from blockshrink.errors import require
from blockshrink.noise import MODELS
from blockshrink.noise.model import Noise

NOISES = ("auto", *MODELS)


@dataclass(frozen=True, kw_only=True)
class Settings(MethodChoice):
    """How to denoise; `blockshrink.denoise` describes each choice.

    `known_noise` is a model learned elsewhere, such as from a sample of the noise.
    """

    strength: float = 1.0
    sigma: float | None = None
    noise: str = "auto"
    known_noise: Noise | None = None
    remove: tuple[str, ...] = ()
    hum_frequency: float | None = None
    joint: bool = False
    derivative: int = 0
    errors: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "noise", self.noise.lower())
        require(self.noise in NOISES, f"there is no noise {self.noise!r}. Use {', '.join(NOISES)}")
        for name in ("strength", "sigma"):
            value = getattr(self, name) or 0
            require(0 <= value < math.inf, f"{name} must be 0 or more, and finite, not {value}")
        if self.known_noise:
            require(
                self.sigma is None and self.noise == "auto",
                "a noise sample already sets the level and the model. Drop sigma and noise",
            )
