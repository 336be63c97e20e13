"""What the page asks, a screen at a time, and what the answers say of the folder."""

import threading
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from fewfit.evaluation.intervals import Estimate
from fewfit.sorting.accuracy import Scored, folder_accuracy, is_enough
from fewfit.sorting.pool import Pool
from fewfit.sorting.suggesting import AT_RANDOM, SCREEN, suggest
from fewfit.web.corrections import Question
from fewfit.web.labels import Known
from fewfit.web.learner import Guesses

_MOST_SCREENS = 20  # shown and not yet answered, as by several tabs


@dataclass(frozen=True)
class Standing:
    """Of the folder's photos that have been read, each with your label or else its guess."""

    estimate: Estimate
    scored: int  # guesses that were shown before their labels were given
    at_random: int  # of those
    is_enough: bool  # whether more labels would mend little


class Questions:
    """A screen is stored when the first of its photos is answered."""

    def __init__(self, pool: Pool, seed: int) -> None:
        self._pool = pool
        # Not the order of reading, since the large networks see its first images first.
        self._lots = np.random.default_rng([seed, 1]).random(len(pool.files))
        self._screens: list[dict[str, Question]] = []
        self._lock = threading.Lock()
        self._standing: tuple[Guesses | None, Standing | None] = None, None

    def next_screen(self, guesses: Guesses) -> dict[str, Question]:
        """A question that was left open comes again, or the user would choose what is scored."""
        pool, record = self._pool, guesses.known.record
        rows = open_rows(pool, guesses)
        earlier = {row: record.questions.get(pool.hashes[row]) for row in rows}
        chosen = {row: asked.at_random for row, asked in earlier.items() if asked}
        chosen = dict(list(chosen.items())[-SCREEN:])
        lots = sorted({*rows} - {*chosen}, key=lambda row: self._lots[pool.positions[row]])
        room = min(AT_RANDOM - sum(chosen.values()), SCREEN - len(chosen))
        chosen |= dict.fromkeys(lots[: max(0, room)], True)
        candidates = np.array([row for row in rows if row not in chosen], int)
        covered = np.array([*np.flatnonzero(guesses.labels >= 0), *chosen], int)
        count = SCREEN - len(chosen)
        picks = suggest(guesses.features, guesses.probabilities, candidates, covered, count)
        number = 1 + max((asked.screen for asked in record.questions.values()), default=0)
        screen = {
            pool.hashes[row]: Question(number, *guesses.of(row), at_random)
            for row, at_random in (dict.fromkeys(picks, False) | chosen).items()
        }
        with self._lock:
            self._screens = [screen, *self._screens][:_MOST_SCREENS]
        return screen

    def answered(
        self, digests: Iterable[str], known: Known, guesses: Guesses
    ) -> dict[str, Question]:
        """The questions to store with these labels. A guess counts only from before any label."""
        wanted = set(digests)
        found: dict[str, Question] = {}
        with self._lock:
            for screen in self._screens:
                if wanted & screen.keys():
                    wanted -= screen.keys()
                    found |= {at: each for at, each in screen.items() if at not in known.labels}
        for digest, each in found.items():
            if each.guess is None and digest not in guesses.known.labels:  # it has come since
                guess, confidence = guesses.of(self._pool.rows[digest])
                found[digest] = each._replace(guess=guess, confidence=confidence)
        return found

    @property
    def last_standing(self) -> Standing | None:
        """At once, since confirming a label must not wait for a new one."""
        return self._standing[1]

    def standing(self, guesses: Guesses) -> Standing | None:
        if self._standing[0] is not guesses:
            self._standing = guesses, _standing(self._pool, guesses)
        return self._standing[1]


def open_rows(pool: Pool, guesses: Guesses) -> list[int]:
    """The folder's images that are neither labelled nor skipped, in a random order."""
    skipped, labels = guesses.known.record.skipped, guesses.labels.tolist()
    rows = (row for row in list(pool.positions) if row < len(labels) and labels[row] < 0)
    return [row for row in rows if pool.hashes[row] not in skipped]


def _standing(pool: Pool, guesses: Guesses) -> Standing | None:
    labels, record = guesses.known.labels, guesses.known.record
    asked = sorted(record.questions.items(), key=lambda item: item[1].screen)
    # People correct the mistakes first, so the latest screen counts only once it is done.
    left = {each.screen for at, each in asked if at not in labels and at not in record.skipped}
    latest = asked[-1][1].screen if asked and asked[-1][1].screen in left else None
    asked = [(at, each) for at, each in asked if each.screen != latest]
    asked = [(at, each) for at, each in asked if each.guess in guesses.known.keys]
    scored = Scored(
        np.array([each.confidence for _, each in asked]),
        np.array(
            [labels[at] != each.guess if at in labels else np.nan for at, each in asked], float
        ),
        np.array([each.at_random for _, each in asked], bool),
    )
    known = ~np.isnan(scored.wrong)
    rows = np.array([row for row in list(pool.positions) if row < len(guesses.labels)], int)
    if guesses.probabilities is None or not (known & scored.at_random).any() or not len(rows):
        return None
    guessed = rows[guesses.labels[rows] < 0]
    labelled = len(rows) - len(guessed)
    estimate = folder_accuracy(scored, guesses.confidence[guessed], labelled)
    counts = int(known.sum()), int((known & scored.at_random).sum())
    return Standing(estimate, *counts, is_enough(scored, estimate, labelled, len(rows)))
