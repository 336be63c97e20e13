"""What a set of encoders and heads scored on the same episodes. It needs no torch."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewfit.evaluation.intervals import mean_and_ci95


@dataclass(frozen=True, eq=False)
class Result:
    """One encoder and head at one way and shot."""

    encoder: str
    head: str
    way: int
    shot: int
    transductive: bool
    # The encoder's pre-training included ImageNet, which holds these classes.
    contaminated: bool
    # The encoder's run trained on some of these classes.
    seen_classes: bool
    accuracies: NDArray[np.float64] = field(repr=False)  # [episodes]
    # The head calls itself inductive, and was found to be transductive.
    leaks: bool = False
    # The head has parameters, and no run gave it weights.
    untrained_head: bool = False
    # The head's file is not the one that the encoder's run was trained with.
    edited_code: bool = False

    @property
    def accuracy(self) -> float:
        return float(self.accuracies.mean())

    @property
    def ci95(self) -> float:
        return mean_and_ci95(self.accuracies)[1]

    @property
    def marks(self) -> list[str]:
        """What a reader must know before comparing this figure with another."""
        flags = {
            "transductive": self.transductive,
            "contaminated": self.contaminated,
            "seen classes": self.seen_classes,
            "untrained head": self.untrained_head,
            "edited code": self.edited_code,
        }
        return [mark for mark, raised in flags.items() if raised]

    def minus(self, other: "Result") -> tuple[float, float]:
        """The mean difference on the same episodes, and the half-width of its 95% interval."""
        return mean_and_ci95(self.accuracies - other.accuracies)

    def as_json(self) -> dict[str, Any]:
        record = {name: value for name, value in vars(self).items() if name != "accuracies"}
        return record | {"accuracy": self.accuracy, "ci95": self.ci95}


@dataclass(frozen=True)
class EpisodeResults:
    """Results in the order of way, shot, encoder and head, with the protocol that they share."""

    benchmark: str
    split: str
    classes: int
    episodes: int
    query: int
    dirichlet: float | None
    seed: int
    results: tuple[Result, ...]

    def find(self, **wanted: object) -> list[Result]:
        """The results with these values, as in `find(head="gscm", shot=1)`."""
        return [r for r in self.results if all(getattr(r, k) == v for k, v in wanted.items())]

    def counterpart(self, result: Result, **changes: object) -> Result | None:
        """Another result on the same episodes, with a different encoder or head.

        An encoder that was not scored with this result's head answers with its first.
        """
        shape = {"encoder": result.encoder, "way": result.way, "shot": result.shot}
        found = self.find(**shape | {"head": result.head} | changes) or self.find(**shape | changes)
        return next((other for other in found if other is not result), None)

    def baselines(self) -> dict[str, dict[str, str]]:
        """The first head and the first encoder by name, where there are others to compare."""
        first = self.results[0]
        both = [(first.head, {"head": first.head}), (first.encoder, {"encoder": first.encoder})]
        return {
            name: changes
            for name, changes in both
            if any(self.counterpart(result, **changes) for result in self.results)
        }

    def as_json(self, baselines: dict[str, dict[str, str]] | None = None) -> dict[str, Any]:
        differences = []
        for result in self.results:
            for changes in (baselines or self.baselines()).values():
                if other := self.counterpart(result, **changes):
                    difference, ci95 = result.minus(other)
                    differences.append(
                        {"encoder": result.encoder, "head": result.head}
                        | {"against_encoder": other.encoder, "against_head": other.head}
                        | {"way": result.way, "shot": result.shot}
                        | {"transductive": result.transductive or other.transductive}
                        | {"difference": difference, "ci95": ci95}
                    )
        results = [result.as_json() for result in self.results]
        return vars(self) | {"results": results, "differences": differences}
