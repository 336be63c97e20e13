"""One labelling session: its labels, its folder, its guesses and its model."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from fewfit.errors import InputError
from fewfit.images.decode import thumbnail
from fewfit.images.sources import Source, content_hash, source_name
from fewfit.progress import log
from fewfit.runtime.predictor import UNSURE_BELOW, Status
from fewfit.sorting.folders import CHECKED, Placed
from fewfit.sorting.networks import texts_of
from fewfit.web.folder import ServedFolder
from fewfit.web.labels import Change, UserLabels
from fewfit.web.learner import Guesses, Learner
from fewfit.web.models import Models
from fewfit.web.questions import Questions


class NotYetError(InputError):
    """The same request will do once more of the folder has been read."""


@dataclass(frozen=True)
class SortedOutput:
    folder: Path
    link: bool


class LabellingSession:
    """Images are known by their content hash. Safe on threads."""

    def __init__(
        self,
        labels: UserLabels,
        folder: ServedFolder,
        models: Models,
        sorted_output: SortedOutput | None,
        seed: int,
    ) -> None:
        self.labels, self.folder, self.models = labels, folder, models
        self.pool, self.sorted_output = folder.pool, sorted_output
        self.learner = Learner(self.pool, labels, texts_of(models.model) if models.model else {})
        self.questions = Questions(self.pool, seed)
        folder.sureness = lambda: self.learner.guesses.confidence

    def start(self) -> None:
        self.folder.start()
        self.learner.start()

    def close(self) -> None:
        self.folder.close()
        self.learner.close()
        self.labels.tidy()

    def restore(self, stamp: str) -> None:
        """Teach the saved model, which has this stamp, the labels that were left unsaved."""
        record = self.labels.now.record
        if not (record.labels or record.renamed):
            return
        if record.model != stamp:
            log.warning("%d labels were given for an earlier model here.", len(record.labels))
            return
        log.info("Refitting with the %d labels that are not saved yet.", len(record.labels))
        try:
            self.models.refit()
        except InputError as error:
            log.warning("%s", error)

    def change(self, changes: Sequence[Change]) -> str:
        paths = {change.id: self._path(change.id) for change in changes}
        asked = self.questions.answered(paths, self.labels.now, self.learner.guesses)
        edit = self.labels.change(changes, paths, asked)
        self.folder.wake()
        return edit

    def label(self, digest: str, text: str) -> str:
        edit = self.labels.give(digest, text, self._path(digest))
        self.folder.wake()
        return edit

    def label_dropped(self, name: str, data: bytes, text: str) -> str:
        thumbnail(data, 32)  # refuses what is not an image
        edit = self.labels.give(content_hash(data), text, (name, data))
        self.folder.wake()
        return edit

    def status(self, guesses: Guesses, row: int | None) -> Status:
        """Of a row's guess. To a class that the saved model lacks, all its images were strange."""
        name, confidence = guesses.of(row)
        if row in self.folder.unfamiliar and name in self.models.saved_names:
            return "unfamiliar"
        return "ok" if confidence >= UNSURE_BELOW else "unsure"

    def placed(self) -> list[Placed]:
        """Every file of the folder, with the user's label or else the latest guess."""
        if self.pool.done < len(self.pool.files):
            raise NotYetError(self.folder.fault or "Wait until every photo has been read.")
        guesses, placed = self.learner.current(with_all_read=True), []
        for source, row in self.folder.present():
            if isinstance(row, str):
                placed.append(Placed(source, None, None, "unreadable", row))
            elif label := guesses.known.labels.get(self.pool.hashes[row]):
                placed.append(Placed(source, label, None, CHECKED))
            elif guesses.probabilities is None:
                placed.append(Placed(source, None, None, "unsure", "no guess yet"))
            else:
                placed.append(Placed(source, *guesses.of(row), self.status(guesses, row)))
        if not any(each.label for each in placed):
            raise InputError("No photo has a label or a guess yet. Label some first.")
        return placed

    def _path(self, digest: str) -> str:
        source: Source | None = self.folder.source(digest)
        if source is not None:
            return source_name(source)
        known = self.labels.now
        if digest in known.labels or digest in known.record.paths:  # its file has gone
            return known.record.paths.get(digest, "")
        if self.pool.done < len(self.pool.files) and self.folder.is_busy:
            raise NotYetError("That photo has not been read yet.")
        raise InputError("That photo is no longer there. Reload the page.")
