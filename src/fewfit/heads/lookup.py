"""From a method's name to an object: one of fewfit's, or `MODULE:CLASS` for a class of one's own.

Only `find_class` imports anything. It is given names that the user typed, never a run's record.
"""

import hashlib
import importlib
import inspect
import sys
from collections.abc import Callable, Collection, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from fewfit.errors import InputError
from fewfit.heads.importing import holds, import_from, load_file
from fewfit.heads.protocol import what_it_reads

# The folder that each class of a researcher's own came from, unless it is installed.
_HOMES: dict[type, Path] = {}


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
    """`mine:FRN` is `work/mine.py:FRN` and `work.mine:FRN`: a run may be scored from elsewhere."""
    ends = {(module.split(".")[-1], name) for _, module, name in map(_parts, (first, second))}
    return len(ends) == 1


def find_class(name: str) -> type:
    """Import `MODULE:CLASS` from a package or the working folder, or `FILE.py:CLASS`."""
    folder, module_name, attribute = _parts(name)
    missing = InputError(
        f"{name}: there is no {module_name}.py in {folder or Path.cwd()}, and no such package. "
        "Give the file's path, as in methods/mine.py:FRN."
    )
    package, home = module_name.partition(".")[0], None
    if folder:
        home = folder.resolve()
        files = home / f"{module_name}.py", home / module_name / "__init__.py"
        if not (file := next(filter(Path.is_file, files), None)):
            raise missing
        import_from(home)
        module = load_file(file)
    else:
        if package != "fewfit":
            import_from(home := Path.cwd() if holds(Path.cwd(), package) else None)
        try:
            module = importlib.import_module(module_name)
        except ModuleNotFoundError as error:
            if not f"{module_name}.".startswith(f"{error.name}."):
                raise
            raise missing from None
    found = getattr(module, attribute, None)
    if not isinstance(found, type):
        place = getattr(module, "__file__", module_name)
        raise InputError(f"{name}: {place} has no class {attribute}. Check both names.")
    if home:
        _HOMES[found] = home
        source_hash(found)  # Now, while its files are still as they were imported.
    return found


def import_beside(method: object) -> None:
    """Let a method that was found by name import the files in its folder as it runs."""
    if home := _HOMES.get(type(method)):
        import_from(home)


@cache  # A class that is already imported does not change with its file.
def source_hash(method: type) -> str | None:
    """Of the files that define a class and its bases. None if all are fewfit's or torch's."""
    libraries = {"fewfit", "torch", *sys.stdlib_module_names}
    names = dict.fromkeys(base.__module__ for base in method.__mro__)
    modules = [sys.modules.get(name) for name in names if name.partition(".")[0] not in libraries]
    files = [Path(getattr(module, "__file__", None) or "") for module in modules]
    lines = [line for file in files if file.is_file() for line in file.read_bytes().splitlines()]
    return hashlib.sha256(b"\n".join(lines)).hexdigest()[:16] if lines else None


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
    built = method(**asked, **options)
    if "shape" in asked and what_it_reads(built) != what_it_reads(method):
        raise InputError(
            f"{method.__name__} sets `reads` too late to be given its `shape`. Make `reads` an "
            "attribute of the class."
        )
    return built


def _parts(name: str) -> tuple[Path | None, str, str]:
    """The folder, if a file was named, the module and the class."""
    module, _, attribute = name.rpartition(":")
    if module.endswith(".py") or Path(module).name != module:
        return Path(module).expanduser().parent, Path(module).stem, attribute
    return None, module, attribute
