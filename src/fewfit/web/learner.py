"""Keeps the guesses up with the labels and with the reading of the folder."""

import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fewfit.errors import FewfitError
from fewfit.progress import log
from fewfit.sorting.guessing import guess
from fewfit.sorting.networks import describe_names, text_columns
from fewfit.sorting.pool import Features, Pool
from fewfit.web.labels import Known, UserLabels

_PAUSE = 0.15  # seconds between looks at what has changed
_READING_SHARE = 0.1  # of a core, at most, for learning from newly read images


@dataclass(frozen=True, eq=False)
class Guesses:
    """For the rows of `features`, learnt from `known`."""

    known: Known
    features: Features
    labels: np.ndarray  # [rows], positions among the classes; -1 for none
    probabilities: np.ndarray | None  # [rows, classes]; None while there is nothing to go by
    from_names: bool

    @cached_property
    def names(self) -> list[str]:
        return list(self.known.keys)

    @cached_property
    def confidence(self) -> np.ndarray:
        found = self.probabilities
        return np.zeros(len(self.labels)) if found is None else found.max(axis=1)

    def of(self, row: int | None) -> tuple[str | None, float]:
        """A row's guess, if it has one, and the confidence."""
        if self.probabilities is None or row is None or row >= len(self.labels):
            return None, 0.0
        return self.names[self.probabilities[row].argmax()], float(self.confidence[row])

    def counts(self, rows: np.ndarray) -> dict[str, int]:
        """How many of these rows have no label and each class as their guess."""
        if self.probabilities is None:
            return {}
        rows = rows[rows < len(self.labels)]
        best = self.probabilities[rows[self.labels[rows] < 0]].argmax(axis=1)
        return dict(zip(self.names, np.bincount(best).tolist(), strict=False))


class Learner:
    def __init__(self, pool: Pool, labels: UserLabels, texts: Mapping[str, np.ndarray]) -> None:
        """`texts` are those of the classes that need not be read again."""
        self._pool, self._labels, self._texts = pool, labels, dict(texts)
        self._lock, self._stopped = threading.Lock(), threading.Event()
        self.fault = ""
        self.guesses = Guesses(labels.now, pool.features, np.empty(0, int), None, False)
        self._thread = threading.Thread(target=self._follow, daemon=True)

    def start(self) -> None:
        self._thread.start()
        threading.Thread(target=self._read_names, daemon=True).start()  # may take a download

    def close(self) -> None:
        self._stopped.set()
        self._thread.join()

    @property
    def understands_words(self) -> bool:
        columns = text_columns(self._pool.large)
        return bool(self._pool.files) and columns.stop > columns.start and not self.fault

    @property
    def is_behind(self) -> bool:
        unnamed = self.understands_words and self._labels.now.keys.keys() - self._texts.keys()
        return bool(unnamed) or self._is_told_more() or self._has_read_more()

    @property
    def unlearnt(self) -> int:
        """Labels that were given, changed or taken back since the guesses were made."""
        now, learnt = self._labels.now.labels, self.guesses.known.labels
        return 0 if now is learnt else len({digest for digest, _ in now.items() ^ learnt.items()})

    def current(self, *, with_all_read: bool = False) -> Guesses:
        """Guesses that know every label so far."""
        if self._is_told_more() or (with_all_read and self._has_read_more()):
            with self._lock:
                if self._is_told_more() or (with_all_read and self._has_read_more()):
                    self.guesses = self._learn(self._labels.now, self._pool.features)
        return self.guesses

    def _is_told_more(self) -> bool:
        known, guesses = self._labels.now, self.guesses
        return known is not guesses.known or guesses.from_names != self._are_read(list(known.keys))

    def _has_read_more(self) -> bool:
        return self._pool.features is not self.guesses.features

    def _are_read(self, names: Sequence[str]) -> bool:
        return len(names) > 1 and all(name in self._texts for name in names)

    def _learn(self, known: Known, features: Features) -> Guesses:
        names, from_names = list(known.keys), self._are_read(list(known.keys))
        numbers = {name: number for number, name in enumerate(names)}
        given = map(known.labels.get, self._pool.hashes[: len(features)])
        labels = np.array([-1 if label is None else numbers[label] for label in given], int)
        texts = np.array([self._texts[name] for name in names]) if from_names else None
        probabilities = guess(features, labels, len(names), texts)
        return Guesses(known, features, labels, probabilities, from_names)

    def _follow(self) -> None:
        rest_until = 0.0
        while not self._stopped.wait(_PAUSE):
            start, before = time.monotonic(), self.guesses
            if self.current(with_all_read=start > rest_until) is not before:
                rest_until = start + (time.monotonic() - start) / _READING_SHARE

    def _read_names(self) -> None:
        while not self._stopped.wait(_PAUSE):
            names = [name for name in self._labels.now.keys if name not in self._texts]
            if names and self.understands_words:
                try:
                    texts = describe_names(names, self._pool.large)
                    self._texts |= dict(zip(names, texts, strict=True))
                except (FewfitError, OSError) as error:
                    self.fault = f"Going on without the meaning of the classes' names. {error}"
                    log.warning("%s", self.fault)
