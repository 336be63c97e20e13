"""What was done on the page, on disk. Each change is written at once."""

import hashlib
import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import platformdirs
from filelock import FileLock
from pydantic import BaseModel, ValidationError

from fewfit.errors import InputError
from fewfit.files import read_versioned, replacing_file

FORMAT = 2


class Question(NamedTuple):
    """A photo that the page asked about, with the guess that it showed before any label."""

    screen: int
    guess: str | None
    confidence: float
    at_random: bool


class CorrectionsFile(BaseModel):
    """How the labels and classes differ from the saved model's. Images go by content hash."""

    model: str = ""  # the stamp of the model that was being corrected
    written: dict[str, str] = {}  # the stamp of each model that the page saved, by its folder
    labels: dict[str, str | None] = {}  # None takes an image out of the model
    paths: dict[str, str] = {}  # absolute; they outlast saving, so that pictures do
    skipped: dict[str, bool] = {}
    questions: dict[str, Question] = {}
    classes: list[str] = []  # that the model lacks
    renamed: dict[str, str | None] = {}  # of the model's classes and --classes; None is removed
    keys: dict[str, str] = {}  # empty for a class that has none

    def editable(self) -> "CorrectionsFile":
        fields = {name: value.copy() for name, value in self if not isinstance(value, str)}
        return self.model_copy(update=fields)


class Corrections:
    """Kept with the user's application data, apart from both the photos and the model.

    `subject` is the model's folder or, where the page starts with no model, the images.
    """

    def __init__(self, subject: Path, *, is_model: bool = True) -> None:
        home = os.environ.get("FEWFIT_HOME") or platformdirs.user_data_path("fewfit", False)
        key = hashlib.sha256(os.fsencode(subject.resolve())).hexdigest()[:16]
        name = key if is_model else f"images-{key}"
        self.folder = Path(home).expanduser().resolve() / "corrections" / name
        self._file, self._dropped = self.folder / "labels.json", self.folder / "dropped"
        self._text = b""
        self.record = CorrectionsFile()  # replaced at each change, and never altered
        self._read()

    @contextmanager
    def editing(self) -> Iterator[CorrectionsFile]:
        """Yield a copy of the record as it is on disk, where another server may have changed it."""
        self.folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        with FileLock(self.folder / "lock"):
            self._read()
            record = self.record.editable()
            yield record
            text = json.dumps({"format": FORMAT, **vars(record)}).encode()
            with replacing_file(self._file) as staged:
                staged.write_bytes(text)
            self.record, self._text = record, text

    def keep(self, digest: str, name: str, data: bytes) -> Path:
        """Store a dropped image while `editing`."""
        path = self._dropped / "-".join([digest[:12], re.sub(r"[^\w.-]", "_", name)[-40:]])
        with replacing_file(path) as staged:
            staged.write_bytes(data)
        return path

    def remove_dropped(self, record: CorrectionsFile) -> None:
        """Delete, while `editing`, the dropped images that the record no longer names."""
        wanted = {Path(path).name for path in record.paths.values()}
        for file in self._dropped.glob("*"):
            if file.name not in wanted:
                file.unlink(missing_ok=True)

    def _read(self) -> None:
        if not self._file.exists() or (text := self._file.read_bytes()) == self._text:
            return
        try:
            self.record = CorrectionsFile(**_upgraded(read_versioned(self._file, FORMAT)))
        except (ValidationError, KeyError, TypeError, AttributeError) as error:
            raise InputError(f"{self._file} is damaged. Restore it, or remove it.") from error
        self._text = text


def _upgraded(fields: dict[str, Any]) -> dict[str, Any]:
    """Format 1 kept each label with its path."""
    if "paths" in fields:
        return fields
    entries = fields.get("labels", {}).items()
    labels = {digest: entry["label"] for digest, entry in entries}
    paths = {digest: entry["path"] for digest, entry in entries}
    return {**fields, "labels": labels, "paths": paths}
