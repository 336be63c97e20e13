"""From a method's name to an object: one of fewfit's, or `MODULE:CLASS` for a class of one's own.

Only `find_class` imports anything. It is given names that the user typed, never a run's record.
"""

import importlib
import inspect
import sys
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

from fewfit.errors import InputError


def resolve_name(name: str, known: Collection[str], kind: str) -> str:
    """One of `known`, whatever the case, hyphens and underscores, or else `MODULE:CLASS`."""
    module, _, attribute = name.rpartition(":")
    if module and attribute.isidentifier():
        return name
    for candidate in known:
        if candidate.replace("-", "") == name.lower().replace("-", "").replace("_", ""):
            return candidate
    raise InputError(
        f"There is no {kind} named {name!r}. Use one of: {', '.join(known)}; or MODULE:CLASS for "
        "your own, as in mine:FRN."
    )


def same_method(first: str, second: str) -> bool:
    """`mine:FRN` is `work/mine.py:FRN`, since a run may be scored from another folder."""
    return _parts(first)[1:] == _parts(second)[1:]


def find_class(name: str) -> type:
    """Import `MODULE:CLASS` from a package or the working folder, or `FILE.py:CLASS`."""
    folder, module_name, attribute = _parts(name)
    # A file that was named comes first. The working folder comes last, so that it shadows nothing.
    search = [str(folder.resolve()), *sys.path] if folder else [*sys.path, str(Path.cwd())]
    earlier, sys.path = sys.path, search
    try:
        importlib.invalidate_caches()
        module = importlib.import_module(module_name)
    except ModuleNotFoundError as error:
        if not f"{module_name}.".startswith(f"{error.name}."):
            raise
        raise InputError(
            f"{name}: there is no {module_name}.py in {folder or Path.cwd()}, and no such package. "
            "Give the file's path, as in methods/mine.py:FRN."
        ) from None
    finally:
        sys.path = earlier
    found = getattr(module, attribute, None)
    if not isinstance(found, type):
        home = getattr(module, "__file__", module_name)
        raise InputError(f"{name}: {home} has no class {attribute}. Check both names.")
    return found


def construct(
    method: type, offers: Mapping[str, Callable[[], Any]], options: Mapping[str, Any]
) -> Any:
    """Give a constructor the `offers` that it names as parameters, and all the `options`."""
    signature = inspect.signature(method)
    asked = {name: offer() for name, offer in offers.items() if name in signature.parameters}
    try:
        signature.bind(**asked, **options)
    except TypeError as error:
        own = [name for name in signature.parameters if name not in offers]
        raise InputError(
            f"{method.__name__} cannot be built: {error}. It may ask for {', '.join(offers)}. Its "
            f"own options, set as meta.options.NAME, are: {', '.join(own) or 'none'}."
        ) from None
    return method(**asked, **options)


def _parts(name: str) -> tuple[Path | None, str, str]:
    """The folder, if a file was named, the module and the class."""
    module, _, attribute = name.rpartition(":")
    if module.endswith(".py") or Path(module).name != module:
        return Path(module).expanduser().parent, Path(module).stem, attribute
    return None, module, attribute
