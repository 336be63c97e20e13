"""How a picture becomes a network's input."""

import hashlib
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field, model_serializer

ValueRange = tuple[float, float]  # the values that become black and white


class Band(BaseModel):
    """One band of a stack: its range, and how much of it goes into red, green and blue."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    value_range: ValueRange
    colour: tuple[float, float, float]


class Scale(NamedTuple):
    """The part of a Preprocessing that is learnt from the data, and not the network's own."""

    value_range: ValueRange | None = None
    bands: tuple[Band, ...] | None = None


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
    value_range: ValueRange | None = None  # of 16-bit and float pictures
    bands: tuple[Band, ...] | None = None  # None reads a TIFF's first page alone

    @property
    def scale(self) -> Scale:
        return Scale(self.value_range, self.bands)

    def with_scale(self, scale: Scale) -> "Preprocessing":
        return self.model_copy(update=scale._asdict())

    @model_serializer(mode="wrap")
    def _without_absent_bands(self, dump: Any) -> dict[str, Any]:
        """So that the fingerprints in saved models and caches hold."""
        return {name: value for name, value in dump(self).items() if name != "bands" or value}

    def fingerprint(self) -> str:
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()[:16]
