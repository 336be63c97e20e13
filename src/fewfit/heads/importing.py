"""Importing a researcher's own files, of which two folders may each have one of the same name."""

import hashlib
import importlib
import importlib.util
import sys
from pathlib import Path
from types import ModuleType

# The folders that methods came from, and what was added to `sys.path` for the one in use.
_FOLDERS: set[Path] = set()
_ADDED: list[str] = []


def load_file(file: Path) -> ModuleType:
    """Run a file, under a module name that no other file, and no other version of it, has."""
    source = file.read_bytes()
    name = f"{file.stem.replace('.', '_')}_{hashlib.sha256(bytes(file) + source).hexdigest()[:16]}"
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, file)
        assert spec
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        # As for a script, the files beside it come first.
        sys.path.insert(0, str(file.parent))
        try:
            exec(compile(source, file, "exec"), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
        finally:
            sys.path.remove(str(file.parent))
    return sys.modules[name]


def import_from(folder: Path | None) -> None:
    """From now on `import` finds this folder's files, and not those of another method's.

    The folder comes last in the search, so that it shadows nothing.
    """
    if _ADDED and (earlier := _ADDED.pop()) in sys.path:
        sys.path.remove(earlier)
    importlib.invalidate_caches()
    if folder is None:
        return
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
        _ADDED.append(str(folder))
    _FOLDERS.add(folder)
    others = _FOLDERS - {folder}
    own = {path.stem for path in folder.iterdir() if holds(folder, path.stem)} if others else set()
    namesakes = {name for name in own & sys.modules.keys() if _home(sys.modules[name]) in others}
    for name in [name for name in sys.modules if name.partition(".")[0] in namesakes]:
        del sys.modules[name]


def holds(folder: Path, name: str) -> bool:
    """Whether it has a module or a package of this name."""
    return (folder / f"{name}.py").is_file() or (folder / name).is_dir()


def _home(module: ModuleType) -> Path:
    place = next(iter(getattr(module, "__path__", ())), None) or getattr(module, "__file__", None)
    return Path(place or "").parent
