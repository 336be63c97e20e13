"""Where a network is read, besides its output, and how much each reading counts at first."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field


class Tap(BaseModel):
    """One summary of one feature map: a part of an image's features."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    # The map's place among the network's intermediates; None for the network's own output.
    layer: int | None
    # Over the map's positions. "layout" is each quadrant's mean less the whole map's.
    # "novelty" is one number: see `features.patches`.
    pooling: Literal["output", "mean", "spread", "layout", "novelty"]
    prior: float = Field(gt=0)
    width: int = Field(default=0, ge=0)

    @property
    def is_level(self) -> bool:
        """Its size is what it says, so it is never scaled to length 1 as a direction is."""
        return self.pooling == "novelty"

    def __str__(self) -> str:
        return "output" if self.layer is None else f"{self.pooling} {self.layer + 1}"


OUTPUT = Tap(layer=None, pooling="output", prior=1)

# Twelfths of the depth.
_TRANSFORMER = {
    3: {"mean": 0.04},
    6: {"mean": 0.05, "spread": 0.06, "layout": 0.04},
    9: {"mean": 0.07, "spread": 0.07, "layout": 0.08},
    11: {"spread": 0.08},
    12: {"mean": 0.1},
}
# Stages, counted from the last.
_STAGED = {
    4: {"mean": 0.04, "layout": 0.04},
    3: {"mean": 0.04, "spread": 0.04, "layout": 0.04},
    2: {"mean": 0.1, "layout": 0.1},
    1: {"mean": 0.25},
}


def choose_taps(shapes: list[tuple[int, ...]]) -> tuple[Tap, ...]:
    """The taps for a network whose intermediate maps have these shapes, [channels, h, w] each."""
    count = len(shapes)
    if len(set(shapes)) == 1:
        table = [(max(0, round(count * at / 12) - 1), taps) for at, taps in _TRANSFORMER.items()]
    else:
        table = [(count - back, taps) for back, taps in _STAGED.items() if back <= count]
    return tuple(
        Tap.model_validate({"layer": layer, "pooling": pooling, "prior": prior})
        for layer, taps in table
        for pooling, prior in taps.items()
        if pooling == "mean" or min(shapes[layer][1:]) > 1
    )
