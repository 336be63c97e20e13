"""A table beside class folders: it may correct them, add groups and splits, or say nothing new."""

from fewfit.images.names import class_name
from fewfit.inputs.listing import Example, key_of
from fewfit.inputs.records import LabelTable
from fewfit.inputs.tables import Located, list_table, splits_of


def amended(
    examples: list[Example], table: LabelTable, rows: list[Located], split: str | None
) -> list[Example] | None:
    """The folders' images with what the table says of them; None if it has classes of its own."""
    if table.adds_images:
        return None
    by_key = {key_of(example.source): example for example in examples}
    is_relabelling = table.has_labels and any(row.record.label.strip() for row in rows)
    if is_relabelling:
        listed = list_table(table, rows).examples  # for its checks, too
        pairs = [
            (by_key[key].label, e.label) for e in listed if (key := key_of(e.source)) in by_key
        ]
        classes = {example.label for example in examples}
        is_relabelling = not _only_numbers(pairs, classes)
        agree = sum(folder == label for folder, label in pairs)
        is_alike = {e.label for e in listed} <= classes or (pairs and 2 * agree >= len(pairs))
        if is_relabelling and not is_alike:
            return None
    for (record, source, fault), own_split in zip(rows, splits_of(table, rows), strict=True):
        if source is None or fault:
            continue
        key, label = key_of(source), class_name(record.label) if is_relabelling else ""
        if record.fault:
            by_key.pop(key, None)
        elif key in by_key or label:
            old = by_key.get(key) or Example(source, label)
            by_key[key] = old._replace(
                label=label or old.label,
                group=class_name(record.group) or old.group,
                split=own_split or split or old.split,
            )
    return list(by_key.values())


def _only_numbers(pairs: list[tuple[str, str]], classes: set[str]) -> bool:
    """Whether the table gives each named folder a number of its own, and so says no more."""
    folders, labels = {folder for folder, _ in pairs}, {label for _, label in pairs}
    is_one_to_one = len(set(pairs)) == len(folders) == len(labels) > 0
    is_numbered = any(map(str.isdigit, classes))
    return is_one_to_one and all(map(str.isdigit, labels)) and not is_numbered
