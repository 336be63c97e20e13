"""The whole model, which is fitted only when something needs it: the API, saving, an export."""

import hashlib
import threading
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from fewfit.classifier.checks import labels_of
from fewfit.classifier.classifier import Classifier, FitRecord
from fewfit.classifier.storage import RECORD_FILE
from fewfit.errors import InputError
from fewfit.files import locked
from fewfit.fitting.self_training import SAMPLE
from fewfit.images.sources import Source
from fewfit.runtime.batching import threaded
from fewfit.web.folder import ServedFolder
from fewfit.web.labels import Known, UserLabels
from fewfit.workflows.classes import relabelled, relearn
from fewfit.workflows.fit import fit
from fewfit.workflows.saving import as_classifier, check_outputs, save_with_report
from fewfit.workflows.teach import teach

_HARD_NOTE = (
    "Images labelled on the page tend to be the hard ones, so this estimate is probably too low. "
    "For a fair figure, run fewfit evaluate on images chosen at random."
)


class Models:
    """`model` is the saved one, if any, taught all the labels at once, so any can be undone."""

    def __init__(
        self,
        saved: Classifier | None,
        labels: UserLabels,
        folder: ServedFolder,
        output: Path | None,
        stamp: str | None,
        options: Mapping[str, object],
    ) -> None:
        """`stamp` is that of `output` from before `saved` was read, if it was read from there.

        `options` go to `fit`.
        """
        self.model = self._saved = saved
        self.saved_names = set(saved.names if saved else ())  # at the start
        self.output, self._in_place = output, stamp is not None
        self._labels, self._folder, self._options = labels, folder, options
        self._learnt, self._written = labels_of(saved), labels_of(saved)
        self.missing: list[str] = []  # labelled images that the last refit could not find
        self._stamp, self._lock = stamp or "", threading.RLock()
        if output and not self._in_place:
            self._stamp, self._written = stamp_of(output), {}
            if self._stamp and self._stamp != labels.now.record.written.get(str(output.resolve())):
                raise InputError(
                    f"{output} holds a model that this page did not save. Choose another -o, or "
                    f"improve that model with: fewfit serve {output} IMAGES"
                )
            check_outputs(output)
            self._written = labels_of(as_classifier(output)) if self._stamp else {}

    @property
    def unsaved(self) -> int:
        now = self._labels.now.labels
        return len({digest for digest, _ in now.items() ^ self._written.items()})

    def refit(self) -> Classifier:
        with self._lock:
            known, saved = self._labels.now, labels_of(self._saved)
            sources = self._find([digest for digest in known.labels if digest not in saved])
            labels = {at: name for at, name in known.labels.items() if at in saved or at in sources}
            self.missing = [known.record.paths[at] for at in known.labels if at not in labels]
            if len(set(labels.values())) < 2 and not (self._saved and labels == saved):
                raise InputError("A model needs labelled photos of two classes. Label some first.")
            if labels != self._learnt:
                self.model = self._saved if labels == saved else self._fit(known, sources)
                self._learnt = labels
            assert self.model
            return self.model

    def save(self) -> bool:
        """Refit, and replace the model's folder and report. False if they already say the same."""
        if not self.output:
            raise InputError("To save a model, start again with -o MODEL. Your labels are kept.")
        with self._lock:
            model = self.refit()
            with locked(self.output):
                if stamp_of(self.output) != self._stamp:
                    raise InputError(
                        f"{self.output} has changed since it was opened, so it is left as it is. "
                        "Start `fewfit serve` again: your labels are kept."
                    )
                if self._learnt == self._written:
                    return False
                save_with_report(model, self.output)
                self._stamp, self._written = stamp_of(self.output), self._learnt
            self._saved = model if self._in_place else self._saved
            first = (self._learnt, model.names) if self._in_place else None
            self._labels.saved_as(str(self.output.resolve()), self._stamp, first)
            return True

    def _find(self, digests: list[str]) -> dict[str, Source]:
        """A file may have moved since it was labelled, or changed and so be another picture."""
        checked = partial(self._folder.source, checked=True)
        found = dict(zip(digests, threaded(checked, digests), strict=True))
        if lost := [digest for digest in digests if found[digest] is None]:
            self._folder.present()
            found |= {digest: checked(digest) for digest in lost}
        return {digest: source for digest, source in found.items() if source is not None}

    def _unlabelled(self, known: Known) -> list[Source]:
        """Those that every network has seen, so that the fit finds them in the cache."""
        pool = self._folder.pool
        rows = [
            row for row in list(pool.positions) if row in pool.tried or not self._folder.has_large
        ]
        answered = known.labels.keys() | known.record.skipped.keys()
        digests = [pool.hashes[row] for row in rows if pool.hashes[row] not in answered]
        return list(self._find(digests[:SAMPLE]).values())

    def _fit(self, known: Known, new: dict[str, Source]) -> Classifier:
        saved, images, names = self._saved, list(new.values()), [known.labels[at] for at in new]
        others = self._unlabelled(known) or None
        targets = {
            name: known.record.renamed.get(name, name) for name in (saved.names if saved else ())
        }
        if saved and any(kept := _kept_labels(saved, known, targets)):
            photos = FitRecord(tuple(map(self._folder.source, saved.training_set.hashes)))
            model = relabelled(replace(saved, record=photos), kept, targets)
            model = teach(model, images, names, unlabelled=others) if new else relearn(model)
        else:
            options = {**self._options, **({} if self._folder.has_large else {"effort": "fast"})}
            options |= {"backbone": list(saved.encoders)} if saved else {}
            model = fit(images, names, unlabelled=others, **options)  # type: ignore[arg-type]
        if new.keys() - set(model.training_set.hashes):
            raise InputError("A labelled photo changed while it was being learnt. Try again.")
        if new:  # settings are saved with a model, and pass to any that is taught from it
            model.settings = {**model.settings, "estimate_note": _HARD_NOTE}
        return model


def _kept_labels(
    model: Classifier, known: Known, targets: Mapping[str, str | None]
) -> list[str | None]:
    """For each training image. One that was a guess follows its class."""
    images, names = model.training_set, [targets[name] for name in model.names]
    return [
        names[label] if is_guess else known.labels.get(digest)
        for digest, label, is_guess in zip(
            images.hashes, images.labels, images.guessed, strict=True
        )
    ]


def stamp_of(folder: Path) -> str:
    """Changes with the model, since its record holds the checksums of all else."""
    record = folder / RECORD_FILE
    return hashlib.sha256(record.read_bytes()).hexdigest()[:16] if record.is_file() else ""
