"""Reading a recipe: a TOML file, shipped or the user's own, with overrides. It needs no torch."""

import difflib
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from fewfit.errors import InputError
from fewfit.heads import HEAD_CLASSES
from fewfit.heads.lookup import resolve_name
from fewfit.training.settings import OBJECTIVE_CLASSES, Recipe

_SHIPPED = Path(__file__).parent / "recipes"
_OPTIONS = "meta.options."

Overrides = Sequence[str] | Mapping[str, Any]


def recipe_names() -> list[str]:
    return sorted(path.stem for path in _SHIPPED.glob("*.toml"))


def load_recipe(recipe: str | Path | Recipe, overrides: Overrides = ()) -> Recipe:
    """Resolve a recipe's name or path. Overrides are `KEY=VALUE` texts or a mapping of keys."""
    values = flatten(recipe.model_dump()) if isinstance(recipe, Recipe) else _read(recipe)
    values |= flatten(overrides) if isinstance(overrides, Mapping) else dict(map(_parse, overrides))
    known = flatten(Recipe().model_dump())
    nested: dict[str, Any] = {}
    for key, value in values.items():
        if key.startswith(_OPTIONS):
            options = nested.setdefault("meta", {}).setdefault("options", {})
            options[key.removeprefix(_OPTIONS)] = value
            continue
        if key == "meta.method":
            value = resolve_name(str(value), [*OBJECTIVE_CLASSES, "none", *HEAD_CLASSES], "method")
        if key not in known:
            raise InputError(f"Unknown setting {key!r}. {_suggest(key, list(known))}")
        section, _, name = key.rpartition(".")
        # TOML has no null, and "none" is also a method's name.
        unset = value == "none" and key != "meta.method"
        (nested.setdefault(section, {}) if section else nested)[name] = None if unset else value
    try:
        settings = Recipe.model_validate(nested)
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, first["loc"][:2]))
        raise InputError(f"Setting {key} cannot be {first['input']!r}. {first['msg']}.") from None
    if settings.pretrain.skip and (settings.pretrain.from_run or settings.meta.method == "none"):
        raise InputError(
            "pretrain.skip meta-trains from the starting weights. Give a meta.method, and no "
            "pretrain.from_run."
        )
    return settings


def flatten(values: Mapping[str, Any]) -> dict[str, Any]:
    """Nested tables as one table with dotted keys."""

    def walk(table: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
        for key, value in table.items():
            if isinstance(value, Mapping):
                yield from walk(value, f"{prefix}{key}.")
            else:
                yield f"{prefix}{key}", value

    return dict(walk(values, ""))


def _read(recipe: str | Path) -> dict[str, Any]:
    path = _SHIPPED / f"{recipe}.toml" if recipe in recipe_names() else Path(recipe)
    if not path.is_file():
        raise InputError(
            f"There is no recipe {str(recipe)!r}. Give a TOML file, or one of: "
            f"{', '.join(recipe_names())}."
        )
    try:
        values = flatten(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8, as TOML requires.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from None
    if not values:
        raise InputError(f'{path} has no settings. Start it with: base = "mini-imagenet"')
    base = values.pop("base", None)
    if base is not None and base not in recipe_names():
        raise InputError(f"{path}: base is {base!r}. Use one of: {', '.join(recipe_names())}.")
    return values if base is None else _read(base) | values


def _parse(override: str) -> tuple[str, Any]:
    """Values stay text, which the setting's own type then reads; only lists are split."""
    key, equals, value = (part.strip() for part in override.partition("="))
    if not equals:
        raise InputError(f"--set {override!r} has no value. Write KEY=VALUE, as in meta.tau=0.3.")
    if key.startswith(_OPTIONS):  # These have no type of ours, so they are read as a file's are.
        with suppress(tomllib.TOMLDecodeError):
            words = {"True": "true", "False": "false"}
            return key, tomllib.loads(f"value = {words.get(value, value)}")["value"]
    if isinstance(flatten(Recipe().model_dump()).get(key), tuple):
        return key, value.strip("[]").replace(",", " ").split()
    return key, value


def _suggest(key: str, known: list[str]) -> str:
    same_name = [other for other in known if other.split(".")[-1] == key.split(".")[-1].lower()]
    in_section = [other for other in known if other.startswith(f"{key}.")]
    nearest = same_name or in_section or difflib.get_close_matches(key.lower(), known, 1, 0)
    return f"Did you mean {' or '.join(nearest)}?"
