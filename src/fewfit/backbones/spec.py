"""The description of a backbone that models and runs store. It needs no torch."""

import json
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from fewfit.errors import InputError
from fewfit.files import inside, read_versioned
from fewfit.images.preprocessing import Preprocessing

FORMAT = 1
SPEC_FILE = "backbone.json"
WEIGHTS_FILE = "backbone.safetensors"


class BackboneSpec(BaseModel):
    """Enough to build the network again, given its weights, with no download."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    name: str
    # "fewfit" is Conv-4 or ResNet-12. "custom" is a user's module, which only they can build.
    library: Literal["timm", "torchvision", "siglip", "transformers", "fewfit", "custom"]
    # No colon or slash: timm would read those as a place to load from.
    architecture: str = Field(pattern=r"^[\w.-]+$")
    # What a hub repository says of the network's shape, where the architecture does not.
    config: dict[str, Any] | None = Field(default=None, exclude_if=lambda given: given is None)
    preprocessing: Preprocessing
    licence: str = "unknown"
    # What the weights were trained on; "imagenet" contaminates mini- and tiered-ImageNet figures.
    trained_on: str = "unknown"

    def as_file(self) -> bytes:
        return json.dumps({"format": FORMAT, **self.model_dump()}, indent=2).encode()


def read_spec(folder: Path) -> BackboneSpec:
    record = read_versioned(inside(folder, SPEC_FILE), FORMAT)
    try:
        return BackboneSpec.model_validate(record)
    except ValidationError as error:
        raise InputError(f"{folder / SPEC_FILE} is damaged. Restore it from a copy.") from error
