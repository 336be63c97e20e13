"""How a picture becomes a network's input."""

import hashlib
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field


class Preprocessing(BaseModel):
    """Decoding gives uint8 sRGB of `size` × `size`; the network's side applies `mean` and `std`."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    size: int = Field(default=224, ge=8, le=2048)
    mean: tuple[float, float, float] = (0.485, 0.456, 0.406)
    std: tuple[float, float, float] = (0.229, 0.224, 0.225)
    interpolation: Literal["bicubic", "bilinear", "lanczos"] = "bicubic"
    # None stretches the whole picture to the square. A fraction resizes the short side to
    # size / crop and keeps the centre, as benchmarks prescribe.
    crop: float | None = Field(default=None, gt=0, le=1)
    # The values of 16-bit and float images that become black and white, learnt from the data.
    value_range: tuple[float, float] | None = None

    def fingerprint(self) -> str:
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()[:16]
