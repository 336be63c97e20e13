"""Improve a saved model by labelling: suggest, correct, refit, save."""

import hashlib
import threading
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import numpy as np

from fewfit.classifier.classifier import Classifier, FitRecord
from fewfit.classifier.storage import RECORD_FILE
from fewfit.errors import InputError
from fewfit.images.decode import thumbnail
from fewfit.images.names import check_spellings, class_name
from fewfit.images.sources import Source, as_source, content_hash, hash_of, source_name
from fewfit.progress import log
from fewfit.runtime.predictor import Prediction
from fewfit.web.corrections import Correction, Corrections
from fewfit.web.pool import Unlabelled
from fewfit.web.suggesting import suggest
from fewfit.workflows.saving import save_with_report
from fewfit.workflows.teach import teach

_LONGEST_NAME = 200
_HARD_NOTE = (
    "Images labelled on the page tend to be the hard ones, so this estimate is probably too low. "
    "For a fair figure, run fewfit evaluate on images chosen at random."
)


class Labelling:
    """Images are known by their content hash. Safe on threads.

    `model` is always the saved model taught all the labels at once, so any label can be undone.
    `stamp` is the folder's from before `saved` was read, so that no later model is saved over.
    """

    def __init__(
        self,
        saved: Classifier,
        folder: Path,
        stamp: str,
        images: Path | None,
        photos: Path | None,
        seed: int,
    ) -> None:
        self.model = self._saved = saved
        self.folder, self._stamp = folder, stamp
        self.corrections = Corrections(folder)
        self.missing = 0  # labelled images that the last refit could not find
        self._learnt: dict[str, str] = {}
        self._found: dict[str, Source] = {}
        self._fitting = threading.RLock()
        # Now, so that the first refit is quick and a server's limit on BLAS threads covers SciPy.
        import_module("scipy.optimize")
        self.unlabelled = Unlabelled(saved, images, photos, seed)
        if self.labels:
            self._restore()

    @property
    def labels(self) -> dict[str, str]:
        """Those not yet saved, the oldest first."""
        return {digest: each.label for digest, each in self.corrections.record.labels.items()}

    @property
    def classes(self) -> list[str]:
        added = (*self.corrections.record.classes, *self.labels.values())
        return list(dict.fromkeys((*self._saved.names, *added)))

    @property
    def unlearnt(self) -> int:
        """Labels that were given, changed or taken back since the last refit."""
        return len({digest for digest, _ in self.labels.items() ^ self._learnt.items()})

    def source(self, digest: str) -> Source | None:
        """Only an image that this page was given, or that was labelled on it."""
        if (source := self.unlabelled.sources.get(digest)) is not None:
            return source
        if not (correction := self.corrections.record.labels.get(digest)):
            return None
        source = as_source(correction.path)
        if self._found.get(digest) == source or hash_of(source) == digest:
            self._found[digest] = source
            return source
        return None

    def suggested(self, count: int) -> list[str]:
        model, pool, labels = self.model, self.unlabelled, self.labels
        hashes, known = pool.hashes[:], {*self._saved.training_set.hashes, *labels}
        rows = [row for row, digest in enumerate(hashes) if digest not in known]
        fresh = [row for row, digest in enumerate(hashes) if digest in labels]
        labelled = np.concatenate([model.training_set.features, pool.features[fresh]])
        return [hashes[rows[i]] for i in suggest(model.head, pool.features[rows], labelled, count)]

    def prediction(self, model: Classifier, digest: str) -> Prediction | None:
        if (source := self.source(digest)) is None:
            return None
        if (row := self.unlabelled.rows.get(digest)) is None:
            return model.label([source])[0]
        return model.from_features(source, self.unlabelled.features[row])

    def add_class(self, text: str) -> str:
        name = self._checked(text)
        with self.corrections.editing() as record:
            record.classes = list(dict.fromkeys([*record.classes, name]))
        return name

    def label(self, digest: str, text: str) -> None:
        if (source := self.source(digest)) is None:
            raise InputError("That image is no longer there. Reload the page.")
        correction = Correction(label=self._checked(text), path=source_name(source))
        with self.corrections.editing() as record:
            record.model, record.labels[digest] = self._stamp, correction

    def label_dropped(self, name: str, data: bytes, text: str) -> str:
        label, digest = self._checked(text), content_hash(data)
        thumbnail(data, 32)  # refuses what is not an image
        with self.corrections.editing() as record:
            path = str(self.corrections.keep(digest, name, data))
            record.model, record.labels[digest] = self._stamp, Correction(label=label, path=path)
        return digest

    def unlabel(self, digest: str) -> None:
        with self.corrections.editing() as record:
            record.labels.pop(digest, None)

    def refit(self) -> None:
        with self._fitting:
            given, saved = self.labels, self._saved
            sources = {digest: self.source(digest) for digest in given}
            labels = {digest: given[digest] for digest in given if sources[digest] is not None}
            if labels and labels != self._learnt:
                photos = FitRecord(tuple(map(self.source, saved.training_set.hashes)))
                images = [sources[digest] for digest in labels]
                # Settings are saved with a model, and pass to any that is taught from it.
                settings = {**saved.settings, "estimate_note": _HARD_NOTE}
                start = replace(saved, record=photos, settings=settings)
                model = teach(start, images, list(labels.values()))
                # A file may have changed since it was labelled, and is then another picture.
                if lost := labels.keys() - set(model.training_set.hashes):
                    raise self._changed(lost)
                self.model = model
            elif not labels:
                self.model = saved
            self._learnt, self.missing = labels, len(given) - len(labels)

    def save(self) -> None:
        """Refit, and replace the model's folder and report."""
        with self._fitting:
            self.refit()
            if not self._learnt:
                return
            if stamp_of(self.folder) != self._stamp:
                raise InputError(
                    f"{self.folder} has changed since it was opened, so it is left as it is. "
                    "Start `fewfit serve` again: your labels are kept."
                )
            save_with_report(self.model, self.folder)
            self._saved, self._stamp = self.model, stamp_of(self.folder)
            with self.corrections.editing() as record:
                for digest, label in self._learnt.items():
                    if digest in record.labels and record.labels[digest].label == label:
                        del record.labels[digest]
                record.model, record.classes = self._stamp, []
            self._learnt = {}

    def _changed(self, digests: set[str]) -> InputError:
        name = self.corrections.record.labels[min(digests)].path
        for digest in digests:
            self._found.pop(digest, None)
            self.unlabelled.sources.pop(digest, None)
        return InputError(f"{name} has changed since it was labelled. Refit again to leave it out.")

    def _restore(self) -> None:
        count = len(self.labels)
        if self.corrections.record.model != self._stamp:
            log.warning("%d labels were given for an earlier model here. Refit to use them.", count)
            return
        log.info("Refitting with the %d labels that are not saved yet.", count)
        try:
            self.refit()
        except InputError as error:
            log.warning("%s", error)

    def _checked(self, text: str) -> str:
        name = class_name(text)
        if not 0 < len(name) <= _LONGEST_NAME:
            raise InputError(f"A class needs a name of 1 to {_LONGEST_NAME} characters.")
        check_spellings([*self.classes, name], "the classes")
        return name


def stamp_of(folder: Path) -> str:
    """Changes with the model, since its record holds the checksums of all else."""
    record = folder / RECORD_FILE
    return hashlib.sha256(record.read_bytes()).hexdigest()[:16] if record.is_file() else ""
