"""The description of a backbone that models and runs store. It needs no torch."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from fewfit.images.preprocessing import Preprocessing

SPEC_FILE = "backbone.json"
WEIGHTS_FILE = "backbone.safetensors"


class BackboneSpec(BaseModel):
    """Enough to build the network again, given its weights, with no download."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    name: str
    # "fewfit" is Conv-4 or ResNet-12. "custom" is a user's module, which only they can build.
    library: Literal["timm", "torchvision", "fewfit", "custom"]
    # No colon or slash: timm would read those as a place to load from.
    architecture: str = Field(pattern=r"^[\w.-]+$")
    preprocessing: Preprocessing
    licence: str = "unknown"
    # What the weights were trained on; "imagenet" contaminates mini- and tiered-ImageNet figures.
    trained_on: str = "unknown"
