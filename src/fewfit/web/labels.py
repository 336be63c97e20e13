"""The user's labels and classes: a saved model's, if any, with the corrections laid over them."""

import secrets
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from pydantic import BaseModel, Field

from fewfit.errors import InputError
from fewfit.images.names import check_spellings
from fewfit.web.corrections import Corrections, CorrectionsFile, Question
from fewfit.workflows.classes import checked_name

_KEYS = "1234567890"
_MOST_UNDONE = 100


class ConflictError(InputError):
    """The page showed something that has changed since, perhaps in another tab."""


class Change(BaseModel):
    id: str
    label: str | None = Field(default=None, description="Null for no label.")
    was: str | None = Field(default=None, description="The label that you mean to replace.")
    skip: bool = Field(default=False, description="Do not ask about this image again.")


@dataclass(frozen=True, eq=False)
class Known:
    """The labels and classes at one moment."""

    record: CorrectionsFile
    labels: dict[str, str]  # by content hash
    keys: dict[str, str]  # of every class, in the order of the keys


class UserLabels:
    """Safe on threads. Each edit returns a name by which it can be undone."""

    def __init__(
        self, corrections: Corrections, saved: Mapping[str, str], named: Sequence[str], stamp: str
    ) -> None:
        """`saved` has the model's labels, and `named` its classes and those of --classes."""
        self.corrections, self._lock = corrections, threading.RLock()
        self._saved, self._named, self._stamp = saved, named, stamp
        self._edits: dict[str, tuple[CorrectionsFile, CorrectionsFile]] = {}
        self.now = self._known(corrections.record)
        check_spellings(self.now.keys, "the classes")

    def change(
        self,
        changes: Sequence[Change],
        paths: Mapping[str, str],
        questions: Mapping[str, Question],
    ) -> str:
        """All or none. Sending the same changes twice does no harm."""
        with self._editing() as (record, edit):
            for change in changes:
                has = self.now.labels.get(change.id)
                if has not in (change.was, change.label):
                    told = f"labelled “{has}”" if has else "left with no label"
                    raise ConflictError(f"That photo was {told} elsewhere, so nothing was changed.")
                if change.label is not None:
                    self._check_class(change.label)
                _set(record, change, paths[change.id])
            record.questions |= questions
        return edit

    def give(self, digest: str, text: str, file: str | tuple[str, bytes]) -> str:
        """Whatever it had, and of any class. `file` is a path, or a dropped name and its bytes."""
        with self._editing() as (record, edit):
            change = Change(id=digest, label=self._new_name(text))
            path = file if isinstance(file, str) else str(self.corrections.keep(digest, *file))
            _set(record, change, path)
        return edit

    def take_back(self, digest: str) -> str:
        with self._editing() as (record, edit):
            record.labels[digest] = None
        return edit

    def add_class(self, text: str) -> str:
        with self._editing() as (record, edit):
            record.classes.append(self._new_name(text))
        return edit

    def rename(self, old: str, text: str | None, *, merge: bool = False) -> str:
        """With no new name, the class and its labels are removed."""
        with self._editing() as (record, edit):
            self._check_class(old)
            new = None if text is None else self._new_name(text, instead_of=old)
            if merge and new is not None:
                self._check_class(new)
            elif new != old and new in self.now.keys:
                raise ConflictError(f"There is already a class “{new}”. Merge the two instead.")
            for name in self._named:
                if record.renamed.get(name, name) == old:
                    record.renamed[name] = new
            record.labels |= {digest: new for digest, has in record.labels.items() if has == old}
            for digest, question in record.questions.items():
                if new and question.guess == old:
                    record.questions[digest] = question._replace(guess=new)
            record.classes = [name for name in record.classes if name != old]
            if new is not None:
                record.classes.append(new)
                record.keys.setdefault(new, record.keys[old])
        return edit

    def undo(self, name: str) -> None:
        """Only if nothing that the edit changed has been changed again."""
        with self._editing() as (record, edit):
            if name not in self._edits:
                raise ConflictError("That was before the last save or start, and cannot be undone.")
            before, after = self._edits[name]
            for field in ("labels", "skipped", "renamed", "keys"):
                old, new, now = (getattr(each, field) for each in (before, after, record))
                for key in {key for key, _ in old.items() ^ new.items()}:
                    if now.get(key, ...) != new.get(key, ...):
                        raise ConflictError("That has been changed again, so nothing was undone.")
                    now.pop(key, None)
                    now |= {key: old[key]} if key in old else {}
            record.classes = list({*record.classes} ^ {*before.classes} ^ {*after.classes})
            if before.keys.keys() - after.keys.keys():  # a class returns, and so do its guesses
                record.questions |= before.questions
        del self._edits[name], self._edits[edit]

    def saved_as(
        self, folder: str, stamp: str, first: tuple[Mapping[str, str], Sequence[str]] | None
    ) -> None:
        """Note a model that was saved. `first` has its labels and classes, if it replaced ours."""
        with self._editing() as (record, _):
            record.written[folder] = stamp
            if first:
                now, (self._saved, self._named), self._stamp = self.now, first, stamp
                record.renamed = {name: None for name in self._named if name not in now.keys}
                record.labels = {**dict.fromkeys(self._saved), **now.labels}
                record.classes = list(now.keys)
        if first:
            self._edits.clear()

    def tidy(self) -> None:
        """Forget the images that have no label. Undo needs them, so call it only at the end."""
        if self.corrections.record.paths.keys() - self.now.labels.keys():
            with self._editing() as (record, _):
                record.paths = {at: p for at, p in record.paths.items() if at in self.now.labels}
                self.corrections.remove_dropped(record)

    @contextmanager
    def _editing(self) -> Iterator[tuple[CorrectionsFile, str]]:
        edit = secrets.token_hex(8)
        with self._lock:
            with self.corrections.editing() as record:
                if self.corrections.record is not self.now.record:
                    self.now = self._known(self.corrections.record)
                self._settle(record, self.now)
                before = record.editable()
                yield record, edit
                self._settle(record, known := self._known(record))
            self.now, self._edits[edit] = known, (before, record)
            if len(self._edits) > _MOST_UNDONE:
                del self._edits[next(iter(self._edits))]

    def _settle(self, record: CorrectionsFile, known: Known) -> None:
        """Write down the classes and keys, and drop the labels that say what the model says."""
        saved = self._renamed(record)
        names = set(saved.values())
        record.model, record.keys = self._stamp, dict(known.keys)
        record.classes = [name for name in known.keys if name not in names]
        record.labels = {at: has for at, has in record.labels.items() if has != saved.get(at)}

    def _known(self, record: CorrectionsFile) -> Known:
        merged = self._renamed(record) | record.labels
        labels = {digest: label for digest, label in merged.items() if label is not None}
        first = [record.renamed.get(name, name) for name in self._named]
        names = dict.fromkeys(filter(None, [*first, *record.classes, *labels.values()]))
        return Known(record, labels, _with_keys(list(names), record.keys))

    def _renamed(self, record: CorrectionsFile) -> dict[str, str | None]:
        return {digest: record.renamed.get(name, name) for digest, name in self._saved.items()}

    def _new_name(self, text: str, instead_of: str = "") -> str:
        name = checked_name(text)
        check_spellings([*(self.now.keys.keys() - {instead_of}), name], "the classes")
        return name

    def _check_class(self, name: str) -> None:
        if name not in self.now.keys:
            raise ConflictError(f"There is no class “{name}” any more, so nothing was changed.")


def _set(record: CorrectionsFile, change: Change, path: str) -> None:
    for entries in (record.labels, record.paths, record.skipped):
        entries.pop(change.id, None)  # so that the newest comes last
    record.labels[change.id], record.paths[change.id] = change.label, path
    if change.skip and change.label is None:
        record.skipped[change.id] = True


def _with_keys(names: list[str], earlier: Mapping[str, str]) -> dict[str, str]:
    """A class keeps its key. A new one takes a free key: its own name, if that is a digit."""
    keys: dict[str, str] = {}
    free = list(_KEYS)
    for name in sorted(names, key=lambda name: (name not in earlier, name not in list(_KEYS))):
        wanted = [earlier[name]] if name in earlier else [name, *free]
        keys[name] = next((key for key in wanted if key in free), "")
        free = [key for key in free if key != keys[name]]
    return dict(sorted(keys.items(), key=lambda it: (not it[1], _KEYS.find(it[1]), it[0].lower())))
