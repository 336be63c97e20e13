"""Labels given on the page and not yet saved in the model. Each change goes to disk at once."""

import hashlib
import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs
from filelock import FileLock
from pydantic import BaseModel, ValidationError

from fewfit.errors import InputError
from fewfit.files import read_versioned, replacing_file

FORMAT = 1


class Correction(BaseModel):
    label: str
    path: str  # absolute


class CorrectionsFile(BaseModel):
    model: str = ""  # the stamp of the model that was being corrected
    classes: list[str] = []  # added on the page
    labels: dict[str, Correction] = {}  # by content hash


class Corrections:
    """Kept with the user's application data, apart from both the photos and the model."""

    def __init__(self, model: Path) -> None:
        home = os.environ.get("FEWFIT_HOME") or platformdirs.user_data_path("fewfit", False)
        key = hashlib.sha256(os.fsencode(model.resolve())).hexdigest()[:16]
        self.folder = Path(home).expanduser().resolve() / "corrections" / key
        self._file, self._dropped = self.folder / "labels.json", self.folder / "dropped"
        self.record = self._read()

    @contextmanager
    def editing(self) -> Iterator[CorrectionsFile]:
        """Yield the record as it is on disk, where another server may have changed it."""
        self.folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        with FileLock(self.folder / "lock"):
            record = self._read()
            yield record
            with replacing_file(self._file) as staged:
                staged.write_text(json.dumps({"format": FORMAT, **record.model_dump()}, indent=1))
            self.record = record
            wanted = {Path(each.path).name for each in record.labels.values()}
            for file in self._dropped.glob("*"):
                if file.name not in wanted:
                    file.unlink(missing_ok=True)

    def keep(self, digest: str, name: str, data: bytes) -> Path:
        """Store a dropped image while `editing`. It stays for as long as a label names it."""
        path = self._dropped / "-".join([digest[:12], re.sub(r"[^\w.-]", "_", name)[-40:]])
        with replacing_file(path) as staged:
            staged.write_bytes(data)
        return path

    def _read(self) -> CorrectionsFile:
        if not self._file.exists():
            return CorrectionsFile()
        try:
            return CorrectionsFile(**read_versioned(self._file, FORMAT))
        except ValidationError as error:
            raise InputError(f"{self._file} is damaged. Restore it, or remove it.") from error
