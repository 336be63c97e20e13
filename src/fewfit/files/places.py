"""Where our files are kept, and how they are read."""

import json
import os
from pathlib import Path
from typing import Any

import platformdirs

from fewfit.errors import InputError


def feature_cache_folder() -> Path:
    """Where features and decoded arrays are kept. All of it can be computed again."""
    return Path(os.environ.get("FEWFIT_CACHE") or _platform_cache() / "features").expanduser()


def store_folder() -> Path:
    """Where compiled networks and downloaded data sets are kept."""
    return Path(os.environ.get("FEWFIT_HOME") or _platform_cache() / "store").expanduser()


def _platform_cache() -> Path:
    return platformdirs.user_cache_path("fewfit", appauthor=False)


def inside(folder: Path, name: str) -> Path:
    """A file of a saved folder. A link that leads out of the folder is refused."""
    path = folder / name
    if not path.resolve().is_relative_to(folder.resolve()):
        raise InputError(f"{path} is a link that leads out of {folder}. Put the file itself there.")
    if not path.is_file():
        raise InputError(f"{folder} is incomplete: it lacks {name}. Copy the whole folder again.")
    return path


def read_versioned(path: Path, newest: int) -> dict[str, Any]:
    """The fields of a JSON record, less its `format`, which must be no later than `newest`."""
    try:
        record = json.loads(path.read_bytes())
        is_newer = record.pop("format") > newest
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is damaged. Restore it from a copy, or make it again.") from error
    if is_newer:
        raise InputError(f"{path} was written by a newer fewfit. Upgrade fewfit to open it.")
    return record
