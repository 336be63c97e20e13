"""Reading the pickles in which data sets are published, without running anything they name."""

import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from fewfit.errors import InputError


class _Dtype:
    """Stands in for numpy's, so that a file never chooses a type that holds pointers."""

    def __init__(self, code: str, *_flags: object) -> None:
        self.plain = np.dtype(code)
        if self.plain.kind not in "iu":
            raise pickle.UnpicklingError(f"it holds an array of {self.plain}, not of integers")

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.plain = self.plain.newbyteorder(state[1])


class _Array:
    """Stands in for numpy's, and is filled from plain bytes."""

    def __init__(self, *_placeholders: object) -> None:
        self.values = np.empty(0, np.uint8)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        shape, dtype, column_major, data = state[-4:]
        self.values = _from_buffer(data, dtype, shape, "F" if column_major else "C")


def _from_buffer(data: Any, dtype: _Dtype, shape: tuple[int, ...], order: Any) -> np.ndarray:
    raw = _to_bytes(data) if isinstance(data, str) else data
    return np.frombuffer(raw, dtype.plain).reshape(shape, order=order)


def _to_bytes(text: str, _encoding: str = "latin1") -> bytes:
    return text.encode("latin1")


def _scalar(dtype: _Dtype, data: Any) -> int:
    return int(_from_buffer(data, dtype, (), "C"))


_STAND_INS: dict[str, Callable[..., Any]] = {
    "numpy.dtype": _Dtype,
    "numpy.ndarray": _Array,
    "numpy.core.multiarray._reconstruct": _Array,
    "numpy.core.multiarray.scalar": _scalar,
    "numpy.core.numeric._frombuffer": _from_buffer,
    "_codecs.encode": _to_bytes,
}


class _DataUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        stand_in = _STAND_INS.get(f"{module.replace('numpy._core', 'numpy.core')}.{name}")
        if stand_in is None:
            raise pickle.UnpicklingError(f"it asks to run {module}.{name}, which is refused")
        # A fresh wrapper: a pickle can set attributes on whatever it is handed.
        return lambda *arguments: stand_in(*arguments)


def read_pickled_dict(path: Path) -> dict[str, Any]:
    """A pickled dictionary of integer arrays, lists, numbers and text. All else is refused."""
    with open(path, "rb") as file:
        try:
            # Latin-1 carries the byte strings of Python 2 over unchanged.
            return _plain(dict(_DataUnpickler(file, encoding="latin1").load()))
        except Exception as error:  # A damaged pickle can raise nearly anything.
            raise InputError(f"Cannot read {path}: {error}. Get a sound copy of it.") from error


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {_text(key): _plain(item) for key, item in value.items()}
    return value.values if isinstance(value, _Array) else value


def _text(key: Any) -> Any:
    return key.decode("latin1") if isinstance(key, bytes) else key
