"""A comparison's folder, where each result is kept under a hash of all that it depends on."""

import hashlib
import json
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from fewfit.comparison.trial import Storable
from fewfit.errors import InputError
from fewfit.files import check_output, check_outside, inside, read_versioned, replacing_file
from fewfit.hardware import processor
from fewfit.inputs.outputs import output_kind

FORMAT = 1
_MARK, _TRIALS = ".fewfit-compare", "trials"

Stored = TypeVar("Stored", bound=Storable)


def check_folder(folder: Path, data: list[Path]) -> None:
    check_outside(folder, *data)
    check_output(folder, lambda path: output_kind(path) == "comparison", "comparison")
    if folder.is_file():
        raise InputError(f"{folder} is a file. Give the name of a folder.")


class Store:
    """With no folder, nothing is kept."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder and folder / _TRIALS
        # Times belong to a machine, and results to a release.
        self._context = version("fewfit"), processor()
        if folder:
            folder.mkdir(parents=True, exist_ok=True)
            (folder / _MARK).touch()

    def get(self, kind: type[Stored], key: tuple[object, ...]) -> Stored | None:
        if self._folder:
            with suppress(InputError, ValidationError):  # missing or damaged: it is run again
                path = inside(self._folder, self._name(key))
                return kind.model_validate(read_versioned(path, FORMAT))
        return None

    def put(self, key: tuple[object, ...], record: Storable) -> None:
        if self._folder:
            with replacing_file(self._folder / self._name(key)) as staged:
                text = json.dumps({"format": FORMAT, **record.model_dump(mode="json")})
                staged.write_text(text, encoding="utf-8")

    def _name(self, key: tuple[object, ...]) -> str:
        return f"{hashlib.sha256(ascii((self._context, key)).encode()).hexdigest()[:32]}.json"
