"""`fewfit data list` and `fewfit data get`."""

from dataclasses import dataclass
from pathlib import Path

from fewfit.datasets.catalogue import DATASETS, known_name
from fewfit.datasets.downloads import fetch, stored_files
from fewfit.errors import InputError


@dataclass(frozen=True)
class Listed:
    name: str
    status: str  # downloaded, available or manual
    about: str
    credit: str


def list_datasets() -> list[Listed]:
    """Every data set known by name, and whether it is on this machine. Makes no request."""
    return [Listed(name, _status(name), d.about, d.credit) for name, d in DATASETS.items()]


def as_table(datasets: list[Listed]) -> str:
    width = max(len(dataset.name) for dataset in datasets)
    return "\n".join(f"{d.name:{width}}  {d.status:10}  {d.about} ({d.credit})" for d in datasets)


def get_dataset(name: str) -> Path:
    """Download a data set unless it is here, and give the path that other commands take."""
    known = known_name(name)
    if known is None:
        raise InputError(f"Unknown data set {name!r}. Use one of: {', '.join(DATASETS)}.")
    return fetch(known)


def _status(name: str) -> str:
    paths = stored_files(name).values()
    if not paths:
        return "manual"
    return "downloaded" if all(path.is_file() for path in paths) else "available"
