"""Choosing a table's columns, by their names and by what they hold."""

from dataclasses import dataclass

from fewfit.errors import InputError
from fewfit.images.names import split_name
from fewfit.inputs import predictions, vocabulary
from fewfit.inputs.cells import is_flag, is_image_cell, is_set
from fewfit.inputs.free_columns import FreeColumns
from fewfit.inputs.options import NO_GROUPS, ReadingOptions
from fewfit.inputs.records import Grid, Labels, NotATableError

_SAMPLE = 200  # rows that tell whether a column holds images


@dataclass(frozen=True)
class Columns:
    """Positions in a grid's header."""

    path: int
    label: int | None = None
    classes: tuple[int, ...] = ()  # a column for each class, in place of `label`
    split: int | None = None
    group: int | None = None
    box: tuple[int, ...] = ()
    unused: tuple[int, ...] = ()


def choose_columns(grid: Grid, options: ReadingOptions, labels: Labels) -> Columns:
    """Where two columns could play one part, the error names both, and the option that decides."""
    free = FreeColumns(grid)
    if predictions.is_header(grid.header):
        free.take_all(free.named(_is_predicts_own))
    path = free.given(options.path_column)
    label = group = None
    if labels is not Labels.UNUSED:
        label = free.given(options.label_column)
        group = free.given(options.group_column, unless=NO_GROUPS)
    path = free.take(_path(free)) if path is None else path
    assert path is not None
    free.judge_by_images(path)
    box = free.take_all(_box(free))
    if labels is Labels.UNUSED:
        return Columns(path, box=box, unused=tuple(free.numbers))
    classes = free.take_all(_class_columns(free, labels) if label is None else ())
    split = free.take(_split(free))
    is_last = labels is Labels.NEEDED and label is None and not classes and len(free.numbers) == 1
    if options.group_column is None and not is_last:
        group = free.take(_group(free))
    if label is None and not classes:
        label = free.take(_label(free, labels))
    return Columns(path, label, classes, split, group, box, tuple(free.numbers))


def _is_predicts_own(name: str) -> bool:
    own = name.casefold() in (*predictions.COLUMNS[2:], predictions.CHECK)
    return own or name.startswith(predictions.PROBABILITY)


def _path(free: FreeColumns) -> int:
    """What a column holds counts for more than its name: `id` and `name` may be anything."""
    rows = free.grid.rows[:: len(free.grid.rows) // _SAMPLE + 1]
    sample = {i: [cells[i] for _, cells in rows if i < len(cells)] for i in free.numbers}
    found = [i for i in free.numbers if any(map(is_image_cell, sample[i]))]
    named = free.among(vocabulary.PATHS)
    if not found:
        ids = free.named(
            lambda n: vocabulary.is_path_column(n) and not vocabulary.is_known_column(n)
        )
        found = [i for i in named if free.keys[i] not in ("id", "name")] or named or ids[:1]
        found = [i for i in found if not _repeats(free, i)] or found[:1]
        found = found if found and free.keys[found[0]] in ("id", "name") else found[:1]
    if not found:
        raise NotATableError(
            f"{free.grid.name} names no images. Name their column with --path-column."
        )
    # Pixels need no path, and a path and a file name that agree are one choice.
    found = [i for i in found if not all(isinstance(c, str | None) for c in sample[i])] or found
    found = [i for i in named if i in found] or found
    names = {tuple(_file_name(cell) for cell in sample[i]) for i in found}
    if len(names) > 1 and free.keys[found[0]] != "path":
        raise free.undecided(found, "images", "path")
    return found[0]


def _file_name(cell: object) -> object:
    return cell.replace("\\", "/").rpartition("/")[2] if isinstance(cell, str) else id(cell)


def _box(free: FreeColumns) -> tuple[int, ...]:
    # `bbox_width` comes after a `width`, which is then the photo's.
    parts = sorted((*vocabulary.box_part(free.grid.header[i])[::-1], i) for i in free.numbers)
    by_name = {name: number for _, name, number in parts}
    for names in vocabulary.BOXES:
        if all(name in by_name for name in names):
            return tuple(by_name[name] for name in names)
    if len(corners := {"xmin", "ymin", "xmax", "ymax"} - by_name.keys()) == 1:
        raise InputError(f"The boxes in {free.grid.name} lack the column {corners.pop()}. Add it.")
    if packed := free.among(("bbox", "box", "bboxes", "boxes", "boundingbox")):
        raise InputError(
            f"In {free.grid.name}, the numbers in {free.titles(packed[:1])} could be corners or "
            "sizes. Give them the columns xmin, ymin, xmax, ymax; or x, y, width, height."
        )
    return ()


def _class_columns(free: FreeColumns, labels: Labels) -> list[int]:
    """Columns of 0 and 1. Flags such as `blurred` are told from classes by their sum."""
    if free.among(vocabulary.LABELS):
        return []
    named = free.named(lambda name: bool(name) and not vocabulary.is_bookkeeping(name))
    flags = [i for i in named if all(map(is_flag, set(free.texts(i))))]
    rows = zip(*(free.grid.column(i) for i in flags), strict=True)
    counts = [sum(map(is_set, cells)) for cells in rows]
    is_one_each = 2 * counts.count(1) > len(counts) or (counts.count(0) == 0 and any(counts))
    is_all = labels is Labels.NEEDED and flags == free.numbers and any(counts)
    fewest = 1 if free.grid.name.endswith("_classes.csv") else 2  # Roboflow omits absent classes
    return flags if len(flags) >= fewest and (is_one_each or is_all) else []


def _split(free: FreeColumns) -> int | None:
    """By name, or by holding nothing but the names of two splits. A `set` may be anything."""
    for number in dict.fromkeys(free.among(vocabulary.SPLITS) + free.numbers):
        key = free.keys[number]
        if key in vocabulary.SPLITS[:2]:
            return number
        if key not in vocabulary.LABELS:
            splits = {split_name(text) for text in set(free.texts(number)) if text}
            if any(splits) and (key in vocabulary.SPLITS or (all(splits) and len(splits) > 1)):
                return number
    return None


def _group(free: FreeColumns) -> int | None:
    """Of a patient and their lesions, the patient: that keeps the lesions together too."""
    if named := free.among(vocabulary.GROUPS):
        return named[0]
    found = [i for i in free.named(vocabulary.is_group_column) if any(free.texts(i))]
    for widest in found:
        if all(free.determines(other, widest) for other in found):
            return widest
    if found:
        raise free.undecided(found, "group", "group")
    return None


def _label(free: FreeColumns, labels: Labels) -> int | None:
    sure, weak = free.among(vocabulary.LABELS), free.named(vocabulary.is_weak_label)
    if sure and free.keys[sure[0]] == "label":  # the manual's own name is no guess
        return sure[0]
    found = list(dict.fromkeys(sure + weak))
    if not sure and (weak or labels is Labels.NEEDED):
        others = free.named(lambda name: not vocabulary.is_bookkeeping(name))
        found += [i for i in others if i not in found and (len(others) == 1 or _repeats(free, i))]
    found = [i for i in found if len(set(free.texts(i))) > 1] or found[:1]
    if not found:
        if labels is Labels.OPTIONAL:
            return None
        rest = f" If it is one of {free.titles(free.numbers)}, name it with --label-column."
        raise NotATableError(
            f"{free.grid.name} has no column of labels.{rest if free.numbers else ''}"
        )
    if not all(free.determines(i, found[0]) and free.determines(found[0], i) for i in found):
        raise free.undecided(sorted(found), "label", "label")
    # They say the same, as a class's number and its name do.
    return min(found, key=lambda i: all(text.isdigit() for text in free.texts(i) if text))


def _repeats(free: FreeColumns, number: int) -> bool:
    texts = [text for text in free.texts(number) if text]
    return 1 < len(set(texts)) < len(texts)
