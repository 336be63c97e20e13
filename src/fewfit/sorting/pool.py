"""A folder's images as features: all through the small network first, then through the large."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from fewfit.classifier.rows import unit
from fewfit.classifier.training_set import as_stored
from fewfit.features.encoder import Encoder
from fewfit.features.pipeline import Encoded, encode
from fewfit.fitting.lesson import weighted_taps
from fewfit.hardware import resolve_device
from fewfit.images.preprocessing import Preprocessing
from fewfit.images.sources import Source
from fewfit.sorting.narrowing import Narrowed
from fewfit.sorting.networks import text_columns

_NOTHING = np.empty((0, 0), np.float32)


@dataclass(frozen=True, eq=False)
class Features:
    """What had been read at one moment. A row is one picture, however many files hold it."""

    small: np.ndarray  # [rows, width]
    large_rows: np.ndarray  # those that the large networks have seen too
    large: np.ndarray  # [large_rows, width]
    embeddings: np.ndarray  # [large_rows, width], to compare with texts; empty if none can be

    def __len__(self) -> int:
        return len(self.small)


class Pool:
    """One thread reads. Any may look: a row is in the lists before it is in `features`."""

    def __init__(
        self,
        files: Sequence[Source],
        small: Encoder,
        preprocessing: Preprocessing,
        device: str,
        seed: int,
        known: int = 0,
    ) -> None:
        """`known` rows will come from `add_known`."""
        self.files, self.preprocessing = files, preprocessing
        self.small, self._device, self._known = small, resolve_device(device), known
        self.large: Sequence[Encoder] = ()
        # In a random order, what has been read so far speaks for the whole folder.
        self._order = np.random.default_rng(seed).permutation(len(files)).tolist()
        self.file_rows: dict[int, int] = {}  # by position in `files`
        self.unreadable: dict[int, str] = {}  # the reason, by position in `files`
        self.hashes: list[str] = []
        self.rows: dict[str, int] = {}
        self.sources: dict[str, Source] = {}  # by content hash
        self.positions: dict[int, int] = {}  # in `files`, of each row that is in the folder
        self.tried: set[int] = set()  # rows that were given to the large networks
        self.features = Features(_NOTHING, np.empty(0, int), _NOTHING, _NOTHING)
        self._small = Narrowed(small.record.taps, known)

    @property
    def done(self) -> int:
        return len(self.file_rows) + len(self.unreadable)

    def use_large(self, encoders: Sequence[Encoder]) -> None:
        taps = [tap for each in weighted_taps(encoders) for tap in each]
        self._large = Narrowed(taps, self._known)
        self.large = encoders

    def add_known(self, hashes: Sequence[str], small: np.ndarray, large: np.ndarray) -> None:
        """Images of which a model has kept the features."""
        self._add_small(hashes, small)
        if self.large:
            self._add_large([self.rows[digest] for digest in hashes], large)

    def read_files(self, count: int) -> list[int]:
        """Take the next files through the small network, and return their rows."""
        positions = self._order[self.done : self.done + count]
        images = self._read_small([self.files[position] for position in positions])
        if self.done + len(positions) == len(self.files):
            self.settle()
        for position, image in zip(positions, images, strict=True):
            if image.error:
                self.unreadable[position] = str(image.error)
                continue
            row = self.file_rows[position] = self.rows[image.hash]
            if self.positions.setdefault(row, position) == position:
                self.sources[image.hash] = image.source
        return [self.file_rows[position] for position in positions if position in self.file_rows]

    def read_others(self, sources: Sequence[Source]) -> None:
        """Labelled images, which need not be the folder's."""
        for image in self._read_small(sources):
            if not image.error:
                self.sources.setdefault(image.hash, image.source)

    def read_large(self, rows: Sequence[int]) -> None:
        """An image that has gone or changed since it was first read is passed over."""
        images = self._encode(self.large, [self.sources[self.hashes[row]] for row in rows])
        read = {
            row: image.features
            for row, image in zip(rows, images, strict=True)
            if not image.error and image.hash == self.hashes[row]
        }
        if read:
            self._add_large(list(read), as_stored(np.array(list(read.values()))))
        self.tried.update(rows)

    def settle(self) -> None:
        """Narrow the features with all that has been read."""
        self._small.refit()
        if self.large:
            self._large.refit()
        self._publish(self.features.large_rows, self.features.embeddings)

    def _read_small(self, sources: Sequence[Source]) -> list[Encoded]:
        images = self._encode([self.small], sources)
        read = (image for image in images if not image.error)
        if new := {image.hash: image.features for image in read if image.hash not in self.rows}:
            self._add_small(list(new), as_stored(np.array(list(new.values()))))
        return images

    def _encode(self, encoders: Sequence[Encoder], sources: Iterable[Source]) -> list[Encoded]:
        engines = [encoder.engine(self._device) for encoder in encoders]
        return list(encode(engines, self.preprocessing, sources))

    def _add_small(self, hashes: Sequence[str], features: np.ndarray) -> None:
        self._small.add(features)
        for digest in hashes:
            self.hashes.append(digest)
            self.rows[digest] = len(self.hashes) - 1
        self._publish(self.features.large_rows, self.features.embeddings)

    def _add_large(self, rows: Sequence[int], features: np.ndarray) -> None:
        self._large.add(features)
        self.tried.update(rows)
        old, new = self.features.embeddings, unit(features[:, text_columns(self.large)])
        embeddings = np.concatenate([old, new]) if len(old) else new
        self._publish(np.concatenate([self.features.large_rows, rows]), embeddings)

    def _publish(self, large_rows: np.ndarray, embeddings: np.ndarray) -> None:
        large = self._large.rows if self.large else _NOTHING
        if self._small.rows is not self.features.small or large is not self.features.large:
            self.features = Features(self._small.rows, large_rows, large, embeddings)
