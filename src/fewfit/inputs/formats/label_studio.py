"""Label Studio's JSON, and the regions that its CSV and JSON-MIN keep in one cell."""

from typing import Any

from fewfit.images.sources import Location
from fewfit.inputs.extents import FRACTIONS, Extent, around, from_corner, number, turned
from fewfit.inputs.records import LabelTable, Record, text_of
from fewfit.inputs.vocabulary import names_image


def is_label_studio(value: Any) -> bool:
    tasks = value if isinstance(value, list) else [value]
    return bool(tasks) and all(
        isinstance(task, dict) and isinstance(task.get("data"), dict) and "annotations" in task
        for task in tasks
    )


def read_label_studio(file: Location, value: Any) -> LabelTable:
    """People's annotations only: a task's `predictions` are a model's."""
    records = []
    for position, task in enumerate(value if isinstance(value, list) else [value]):
        image = task["data"].get("image") or next(filter(names_image, task["data"].values()), "")
        record = Record(f"task {task.get('id', position)}", image)
        done = [each["result"] for each in task["annotations"] if not each.get("was_cancelled")]
        results = [{**result, **result.get("value", {})} for each in done for result in each]
        regions: dict[Any, dict[str, Any]] = {}
        for at, result in enumerate(filter(is_region, results)):
            # A region's label may be a result of its own, with the same id.
            regions.setdefault(result.get("id", at), {}).update(result)
        records += [region_record(record, region) for region in regions.values()]
        if not regions:
            records.append(record.labelled(label for each in results for label in labels_in(each)))
    return LabelTable(file, records, "Label Studio")


def is_region(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    return "original_width" in value and ("points" in value or {"x", "width"} <= value.keys())


def region_record(record: Record, region: dict[str, Any]) -> Record:
    return record.labelled(labels_in(region))._replace(extent=_extent(region))


def labels_in(value: dict[str, Any]) -> list[str]:
    """What was drawn with or chosen. A taxonomy's choice is the path to it."""
    chosen = value.get("choices") or ["/".join(path) for path in value.get("taxonomy", ())]
    return _drawn_labels(value) or [text_of(choice) for choice in chosen]


def _drawn_labels(value: dict[str, Any]) -> list[str]:
    return [text_of(label) for key in value if key.endswith("labels") for label in value[key]]


def _extent(region: dict[str, Any]) -> Extent:
    """Sizes are percentages. A rectangle is turned, in pixels, about its first corner."""
    if "points" in region:
        return around(((number(x) / 100, number(y) / 100) for x, y in region["points"]), FRACTIONS)
    across, down = (number(region.get(key)) or 1 for key in ("original_width", "original_height"))
    x, width = (number(region.get(key)) * across / 100 for key in ("x", "width"))
    y, height = (number(region.get(key)) * down / 100 for key in ("y", "height"))
    box = turned(from_corner(x, y, width, height, None), number(region.get("rotation")), (x, y))
    return Extent(
        box.left / across, box.top / down, box.right / across, box.bottom / down, FRACTIONS
    )
