"""Finding images by the ends of their paths, for tables of ids or of another machine's paths."""

import re
import unicodedata
from collections import Counter, defaultdict
from contextlib import suppress
from pathlib import PurePath
from weakref import WeakKeyDictionary

from fewfit.errors import InputError
from fewfit.images.formats import has_image_suffix
from fewfit.images.names import split_within
from fewfit.images.sources import Location
from fewfit.inputs.scanning import Scanner
from fewfit.inputs.vocabulary import holds_annotations, holds_masks, without_address

_DEEPEST = 6  # folders below a table in which its images are looked for
_UPLOAD_PREFIX = re.compile(r"(?<![^/])[0-9a-f]{8}-(?=[^/]+$)")  # Label Studio adds it to a name


def fold(text: str) -> str:
    return unicodedata.normalize("NFC", text).casefold()


def _tails(path: str) -> list[str]:
    """`a/b/c`, `b/c` and `c`."""
    parts = [part for part in path.split("/") if part not in ("", ".", "..")][-_DEEPEST - 1 :]
    return ["/".join(parts[start:]) for start in range(len(parts))]


_INDEXES: WeakKeyDictionary[Scanner, dict[Location, "ImageIndex"]] = WeakKeyDictionary()


def index_of(root: Location, scanner: Scanner) -> "ImageIndex":
    """The tables of one folder share it."""
    indexes = _INDEXES.setdefault(scanner, {})
    if root not in indexes:
        indexes[root] = ImageIndex(root, scanner)
    return indexes[root]


class ImageIndex:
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
                self._folders |= {fold(each.name) for each in below}
                if prefix.count("/") < _DEEPEST:
                    pending += [(each, f"{prefix}{each.name}/") for each in reversed(below)]

    def _add(self, path: str) -> None:
        for tail in _tails(fold(path)):
            stem = tail.rpartition(".")[0]
            self._paths[tail].append(path)
            self._paths[stem].append(path)
        if stem.isdigit() and stem.startswith("0"):  # a spreadsheet has made 007 into 7
            self._paths[f"/{stem.lstrip('0') or 0}"].append(path)

    def find(
        self, table: str, own: str | None, paths: dict[str, str | None]
    ) -> dict[str, Location]:
        """The files of a table, whose name may give it a split of its `own`."""
        plain = {p: fold(without_address(p.strip())).replace("\\", "/") for p in paths}
        if not any(tail in self._paths for path in plain.values() for tail in _tails(path)[-1:]):
            plain = {typed: _UPLOAD_PREFIX.sub("", path) for typed, path in plain.items()}
        shared = Counter(tail for path in set(plain.values()) for tail in _tails(path))
        matches = {typed: self._matches(path, shared) for typed, path in plain.items()}
        # A file that `train.csv` names and `train` lacks is not its namesake in `test`.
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

    def _choose(self, table: str, typed: str, paths: list[str], split: str | None) -> str:
        namesake = fold(PurePath(table).stem)
        for is_likely in (
            lambda path: not any(map(holds_masks, path.split("/")[:-1])),
            lambda path: split is not None and _split_of(path) == split,
            lambda path: namesake in fold(path).split("/")[:-1],
        ):
            paths = paths if len(paths) == 1 else list(filter(is_likely, paths)) or paths
        if len(paths) > 1:
            raise InputError(
                f"In {table}, {typed} could be {self._root / paths[0]} or "
                f"{self._root / paths[1]}. Give paths relative to the table."
            )
        return paths[0]


def _split_of(path: str) -> str | None:
    return next(filter(None, map(split_within, path.split("/")[:-1])), None)
