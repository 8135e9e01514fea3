"""The user's choices, checked once."""

import math
from dataclasses import dataclass

from blockshrink.bases import ORTHONORMAL
from blockshrink.bases.filters import WAVELETS
from blockshrink.errors import SettingsError
from blockshrink.noise import MODELS
from blockshrink.noise.model import Noise
from blockshrink.rules import BLOCKWISE

BASES = ("auto", "stft", *ORTHONORMAL)
RULES = ("auto", "sliding", *BLOCKWISE, "ti")
NOISES = ("auto", *MODELS)
BOUNDARIES = ("reflect", "periodic")
BASIS_HELP = "auto, fourier, cosine, stft, haar, db1-38, sym2-20 or coif1-17"


@dataclass(frozen=True)
class Settings:
    """How to denoise; `blockshrink.denoise` describes each choice.

    `known_noise` is a model learned elsewhere, such as from a sample of the noise.
    """

    basis: str = "auto"
    rule: str = "auto"
    base: float | None = None
    block_length: int | None = None
    boundary: str = "reflect"
    strength: float = 1.0
    sigma: float | None = None
    noise: str = "auto"
    known_noise: Noise | None = None

    def __post_init__(self) -> None:
        _require(self.basis in BASES, f"there is no basis {self.basis!r}. Use {BASIS_HELP}")
        for name, known in (("rule", RULES), ("noise", NOISES), ("boundary", BOUNDARIES)):
            value = getattr(self, name)
            _require(value in known, f"there is no {name} {value!r}. Use {', '.join(known)}")
        for name in ("strength", "sigma"):
            value = getattr(self, name) or 0
            _require(0 <= value < math.inf, f"{name} must be 0 or more, and finite, not {value}")
        self._check_method()
        if self.known_noise:
            _require(
                self.sigma is None and self.noise == "auto",
                "a noise sample already sets the level and the model. Drop sigma and noise",
            )

    def _check_method(self) -> None:
        if self.base is not None:
            _require(1.001 <= self.base <= 100, f"base must lie in 1.001 to 100, not {self.base}")
            _require(
                self.rule in ("geometric", "aligned"), "base needs the rule geometric or aligned"
            )
        if self.block_length is not None:
            _require(1 <= self.block_length <= 4096, "block length must lie in 1 to 4096")
            _require(
                self.rule in ("blockjs", "sliding"),
                "block length needs the rule blockjs or sliding",
            )
        _require(
            self.basis != "stft" or self.rule in ("auto", "sliding"),
            f"the rule {self.rule} needs an orthonormal basis, which stft is not. Use sliding",
        )
        _require(
            self.rule != "ti" or self.basis in ("auto", *WAVELETS),
            f"the rule ti averages over shifts of a wavelet, which {self.basis} is not. Try sym8",
        )


def _require(holds: bool, fault: str) -> None:
    if not holds:
        raise SettingsError(fault)
