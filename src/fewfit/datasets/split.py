"""One split of a benchmark: its classes, its images, and their pixels when asked for."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fewfit.datasets import omniglot
from fewfit.datasets.arrays import decoded_array
from fewfit.images.decode import thumbnail
from fewfit.images.preprocessing import Preprocessing
from fewfit.images.sources import Source, hash_of
from fewfit.inputs.imageset import ImageSet
from fewfit.runtime.seen import short_hash

_HASHES_OF_A_CLASS = 8


@dataclass(frozen=True)
class FixedEpisodes:
    """Published one-shot episodes. `query[e, i]` is of the class of `support[e, i]`."""

    support: np.ndarray  # int64 [episodes, way], rows of the split
    query: np.ndarray  # int64 [episodes, way]


@dataclass(frozen=True, eq=False)
class Split:
    """Row i of `pixels`, `sources` and `labels` is one image. Nothing is decoded until used."""

    images: ImageSet
    benchmark: str
    name: str  # The split that was served: `all` where a small folder stands in for `test`.
    preprocessing: Preprocessing
    # With 4, each quarter turn of a class is another class, and the rows repeat turn by turn.
    turns: int = 1

    def __len__(self) -> int:
        return len(self.images) * self.turns

    @cached_property
    def classes(self) -> tuple[str, ...]:
        if self.turns == 1:
            return self.images.classes
        names = self.images.classes
        return tuple(omniglot.turned(name, turn) for turn in range(self.turns) for name in names)

    @cached_property
    def labels(self) -> np.ndarray:
        """int64 [n], positions in `classes`."""
        numbers = {name: number for number, name in enumerate(self.images.classes)}
        upright = np.array([numbers[label] for label in self.images.labels], np.int64)
        return np.concatenate([upright + turn * len(numbers) for turn in range(self.turns)])

    @cached_property
    def pixels(self) -> np.ndarray:
        """uint8 [n, size, size, 3], from the array cache; memory-mapped when large."""
        upright = decoded_array(self.images.sources, self.preprocessing)
        if self.turns == 1:
            return upright
        pixels = np.empty((self.turns, *upright.shape), np.uint8)
        for turn in range(self.turns):
            pixels[turn] = np.rot90(upright, turn, axes=(1, 2))
        return pixels.reshape(-1, *upright.shape[1:])

    @cached_property
    def sources(self) -> tuple[Source, ...]:
        """The images at their own size, for an encoder that goes through the feature cache."""
        if self.turns == 1:
            return self.images.sources
        drawings = [
            np.asarray(thumbnail(source, omniglot.DRAWING_SIZE).convert("L"))
            for source in self.images.sources
        ]
        turned = (np.rot90(drawing, turn) for turn in range(1, self.turns) for drawing in drawings)
        return (*self.images.sources, *turned)

    @cached_property
    def fixed_episodes(self) -> FixedEpisodes | None:
        """Lake's runs. Other benchmarks have none, and their episodes are drawn."""
        if self.benchmark != "omniglot-runs":
            return None
        runs = len({name.partition("/")[0] for name in self.classes})
        pairs = np.argsort(self.labels, kind="stable").reshape(runs, -1, 2)
        return FixedEpisodes(support=pairs[..., 0], query=pairs[..., 1])

    def class_hashes(self) -> tuple[str, ...]:
        """For each class of a folder, hashes of a few of its files, with spaces between."""
        if self.benchmark != "folder":
            return ()
        members = (np.flatnonzero(self.labels == label) for label in range(len(self.classes)))
        spread = (rows[:: -(-len(rows) // _HASHES_OF_A_CLASS)] for rows in members)
        return tuple(" ".join(sorted(self._hashes(rows))) for rows in spread)

    def shared_classes(
        self, trained_on: Iterable[str], hashes: Collection[str] = ()
    ) -> tuple[str, ...]:
        """Which of an encoder's training classes are here too, however they are turned.

        With their `class_hashes`, a folder's classes are also known under other names.
        """
        base = {omniglot.upright(name) for name in trained_on}
        if self.benchmark == "omniglot-runs":
            # The runs do not name their characters, which come from the evaluation alphabets.
            return tuple(sorted(filter(omniglot.in_evaluation_alphabet, base)))
        if hashes and self.benchmark == "folder":
            here = self._classes_by_hash
            for known in map(str.split, hashes):
                counts = Counter(name for digest in known for name in here.get(digest, ()))
                # One file in common may be a stray, or a site's placeholder.
                base |= {name for name, count in counts.items() if count >= min(2, len(known))}
        return tuple(name for name in self.images.classes if name in base)

    @cached_property
    def _classes_by_hash(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for label, name in enumerate(self.classes):
            for digest in self._hashes(np.flatnonzero(self.labels == label)):
                found.setdefault(digest, []).append(name)
        return found

    def _hashes(self, rows: np.ndarray) -> set[str]:
        return {short_hash(hash_of(self.sources[row])) for row in rows} - {""}
