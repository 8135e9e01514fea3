"""The user's choice of basis and rule, checked once."""

from dataclasses import dataclass

from blockshrink.bases import ORTHONORMAL
from blockshrink.bases.taps import WAVELETS
from blockshrink.errors import require
from blockshrink.rules import BLOCKWISE

BASES = ("auto", "stft", *ORTHONORMAL)
RULES = ("auto", "sliding", *BLOCKWISE, "ti")
BOUNDARIES = ("reflect", "periodic")
BASIS_HELP = "auto, fourier, cosine, stft, haar, db1-38, sym2-20 or coif1-17"


@dataclass(frozen=True, kw_only=True)
class MethodChoice:
    """Which transform and rule to use; `blockshrink.denoise` describes each choice."""

    basis: str = "auto"
    rule: str = "auto"
    base: float | None = None
    block_length: int | None = None
    boundary: str = "reflect"

    def __post_init__(self) -> None:
        for name in ("basis", "rule", "boundary"):
            object.__setattr__(self, name, getattr(self, name).lower())
        require(self.basis in BASES, f"there is no basis {self.basis!r}. Use {BASIS_HELP}")
        for name, known in (("rule", RULES), ("boundary", BOUNDARIES)):
            value = getattr(self, name)
            require(value in known, f"there is no {name} {value!r}. Use {', '.join(known)}")
        if self.base is not None:
            require(1.001 <= self.base <= 100, f"base must lie in 1.001 to 100, not {self.base}")
            require(
                self.rule in ("geometric", "aligned"), "base needs the rule geometric or aligned"
            )
        if self.block_length is not None:
            require(1 <= self.block_length <= 4096, "block length must lie in 1 to 4096")
            require(
                self.rule in ("blockjs", "sliding"),
                "block length needs the rule blockjs or sliding",
            )
        require(
            self.basis != "stft" or self.rule in ("auto", "sliding"),
            f"the rule {self.rule} needs an orthonormal basis, which stft is not. Use sliding",
        )
        require(
            self.rule != "ti" or self.basis in ("auto", *WAVELETS),
            f"the rule ti averages over shifts of a wavelet, which {self.basis} is not. Try sym8",
        )
