"""Images that are kept in something else, and fetched only when they are needed."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any


class StoredImage(ABC):
    """One image of a Parquet file or of a library's data set."""

    @abstractmethod
    def load(self) -> Any:
        """Its encoded bytes, a path, a PIL image or an array."""


@dataclass(frozen=True, eq=False)
class DatasetItem(StoredImage):
    """The image `dataset[index][key]`, or with no key the item itself."""

    dataset: Any = field(repr=False)
    index: int
    key: int | str | None

    def load(self) -> Any:
        item = self.dataset[self.index]
        return image_in(item if self.key is None else item[self.key])


def image_in(cell: Any) -> Any:
    """A cell's image. Hugging Face keeps one as `{"bytes": ..., "path": ...}`."""
    if isinstance(cell, dict):
        cell = cell.get("bytes") or cell.get("path")
    return b"" if cell is None else cell
