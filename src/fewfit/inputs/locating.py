"""Finding the files that a table names, however its tool or its author wrote their paths."""

import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path, PurePath

from fewfit.errors import InputError
from fewfit.images.formats import has_image_suffix
from fewfit.images.names import split_within
from fewfit.images.sources import Location, locate
from fewfit.inputs.records import LabelTable
from fewfit.inputs.scanning import Scanner, above, own_name
from fewfit.inputs.vocabulary import holds_annotations, holds_masks, without_address

Found = dict[str, Location]  # by the path as it was typed

_SAMPLE = 200  # paths by which the folder that they start from is chosen
_DEEPEST = 6  # folders below a table in which its images are looked for
_UPLOAD_PREFIX = re.compile(r"(?<![^/])[0-9a-f]{8}-(?=[^/]+$)")  # Label Studio adds it to a name


def _home_of(table: LabelTable) -> Location:
    if table.location is None:
        return Path()
    return table.location if table.is_folder else table.location.parent


def named_split(table: LabelTable) -> str | None:
    is_file = table.location is not None and not table.is_folder
    return split_within(PurePath(table.name).stem) if is_file else None


def find_files(
    table: LabelTable, paths: dict[str, str | None], scanner: Scanner, encoding: str | None
) -> tuple[Found, Location]:
    """Those of the paths that exist, and the folder where the others were expected.

    Each path comes with its split, if it has one. All are found in one way: row by row,
    namesakes could be mixed up.
    """
    home, typed = _home_of(table), list(paths)
    sample = typed[:: len(typed) // _SAMPLE + 1]
    bases = [home]
    if isinstance(home, Path) and table.is_predictions:  # they start where the command ran
        bases.insert(0, Path())
    elif isinstance(home, Path) and any("/" in path.replace("\\", "/") for path in sample):
        bases.append(Path())
    hits = [len(_from_base(base, sample, encoding)) for base in bases]
    base = bases[hits.index(max(hits))]
    found = _from_base(base, typed, encoding) if any(hits) else {}
    if 2 * len(found) >= len(typed) or table.is_predictions:
        return found, base
    roots = [home, above(home)] if holds_annotations(own_name(home)) else [home]
    for root in roots:
        if len(searched := _Index(root, scanner).find(table, paths)) > len(found):
            return searched, root
    if not found and isinstance(home, Path) and (here := _from_base(Path(), typed, encoding)):
        return here, Path()
    return found, base


def _from_base(base: Location, paths: Iterable[str], encoding: str | None) -> Found:
    """A path may have been typed on a system with other slashes, accents or no regard for case."""
    found: Found = {}
    listed: dict[Location, dict[str, str]] = {}
    for typed in paths:
        plain = without_address(typed.strip()).replace("\\", "/")
        composed = (unicodedata.normalize(form, plain) for form in ("NFC", "NFD"))
        with suppress(OSError, ValueError):
            for spelling in dict.fromkeys([typed, plain, *composed]):
                file = base / os.path.expanduser(spelling)  # noqa: PTH111
                file = locate(file, encoding) if isinstance(file, Path) else file
                if file.is_file():
                    found[typed] = file
                    break
            else:
                if isinstance(folder := file.parent, Path):
                    if folder not in listed:
                        listed[folder] = {_fold(name): name for name in os.listdir(folder)}  # noqa: PTH208
                    name = listed[folder].get(_fold(file.name))
                    if name and has_image_suffix(name):
                        found[typed] = folder / name
    return found


def _fold(text: str) -> str:
    return unicodedata.normalize("NFC", text).casefold()


def _tails(path: str) -> list[str]:
    """`a/b/c`, `b/c` and `c`."""
    parts = [part for part in path.split("/") if part not in ("", ".", "..")][-_DEEPEST - 1 :]
    return ["/".join(parts[start:]) for start in range(len(parts))]


class _Index:
    """The images below a folder, by the ends of their paths, with and without the extension."""

    def __init__(self, root: Location, scanner: Scanner) -> None:
        self._root = root
        self._paths: dict[str, list[str]] = defaultdict(list)
        self._folders: set[str] = set()
        pending = [(root, "")]
        while pending:
            folder, prefix = pending.pop()
            with suppress(InputError):  # a table may lie beside folders that are not the user's
                below, names, _ = scanner.entries(folder)
                for name in filter(has_image_suffix, names):
                    self._add(prefix + name)
                self._folders |= {_fold(each.name) for each in below}
                if prefix.count("/") < _DEEPEST:
                    pending += [(each, f"{prefix}{each.name}/") for each in reversed(below)]

    def _add(self, path: str) -> None:
        for tail in _tails(_fold(path)):
            stem = tail.rpartition(".")[0]
            self._paths[tail].append(path)
            self._paths[stem].append(path)
        if stem.isdigit() and stem.startswith("0"):  # a spreadsheet has made 007 into 7
            self._paths[f"/{stem.lstrip('0') or 0}"].append(path)

    def find(self, table: LabelTable, paths: dict[str, str | None]) -> Found:
        plain = {p: _fold(without_address(p.strip())).replace("\\", "/") for p in paths}
        if not any(tail in self._paths for path in plain.values() for tail in _tails(path)[-1:]):
            plain = {typed: _UPLOAD_PREFIX.sub("", path) for typed, path in plain.items()}
        shared = Counter(tail for path in set(plain.values()) for tail in _tails(path))
        matches = {typed: self._matches(path, shared) for typed, path in plain.items()}
        # A file that `train.csv` names and `train` lacks is not its namesake in `test`.
        own = named_split(table)
        if own and any(_split_of(path) == own for each in matches.values() for path in each[:99]):
            matches = {t: [p for p in m if _split_of(p) in (own, None)] for t, m in matches.items()}
        return {
            typed: self._root / self._choose(table, typed, each, paths[typed] or own)
            for typed, each in matches.items()
            if each
        }

    def _matches(self, path: str, shared: Counter[str]) -> list[str]:
        """Folders are dropped from the front only if they are not here, and tell no two apart."""
        for tail in _tails(path):
            if shared[tail] > 1 and tail != _tails(path)[0]:
                break
            if found := self._paths.get(tail) or self._paths.get(f"/{tail}"):
                return found
            first, _, rest = tail.partition("/")
            if first in self._folders and "/" not in rest and not holds_annotations(first):
                break
        return []

    def _choose(self, table: LabelTable, typed: str, paths: list[str], split: str | None) -> str:
        namesake = _fold(PurePath(table.name).stem)
        for is_likely in (
            lambda path: not any(map(holds_masks, path.split("/")[:-1])),
            lambda path: split is not None and _split_of(path) == split,
            lambda path: namesake in _fold(path).split("/")[:-1],
        ):
            paths = paths if len(paths) == 1 else list(filter(is_likely, paths)) or paths
        if len(paths) > 1:
            raise InputError(
                f"In {table.name}, {typed} could be {self._root / paths[0]} or "
                f"{self._root / paths[1]}. Give paths relative to the table."
            )
        return paths[0]


def _split_of(path: str) -> str | None:
    return next(filter(None, map(split_within, path.split("/")[:-1])), None)
