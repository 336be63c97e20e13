"""COCO JSON, as COCO itself, Roboflow, CVAT and Label Studio write it."""

from collections import defaultdict
from typing import Any

from fewfit.images.sources import Location
from fewfit.inputs.extents import frame_of, from_corner, number
from fewfit.inputs.records import LabelTable, Record, text_of


def is_coco(value: Any) -> bool:
    parts = ("images", "annotations", "categories")
    return isinstance(value, dict) and all(isinstance(value.get(part), list) for part in parts)


def read_coco(file: Location, value: dict[str, Any]) -> LabelTable:
    """An annotation with no `bbox` labels the whole photo, as in COCO Camera Traps."""
    names = {text_of(each["id"]): text_of(each["name"]) for each in value["categories"]}
    by_photo = defaultdict(list)
    for position, annotation in enumerate(value["annotations"]):
        for each in annotation.get("segments_info", [annotation]):  # panoptic files nest them
            by_photo[text_of(annotation["image_id"])].append((each.get("id", position), each))
    records = []
    for photo in value["images"]:
        frame = frame_of(photo.get("width"), photo.get("height"))
        for key, each in by_photo.pop(text_of(photo["id"]), ()):
            x, y, width, height = map(number, each.get("bbox") or [None] * 4)
            records.append(
                Record(
                    f"annotation {key}",
                    photo["file_name"],
                    names.get(text_of(each.get("category_id")), ""),
                    group=text_of(photo.get("video_id", photo.get("seq_id"))),
                    extent=from_corner(x, y, width, height, frame) if each.get("bbox") else None,
                    fault="a crowd, not one object" if each.get("iscrowd") else "",
                )
            )
    for photo_id, annotations in by_photo.items():
        fault = f"no image has the id {photo_id}"
        records += [Record(f"annotation {key}", "", fault=fault) for key, _ in annotations]
    return LabelTable(file, records, "COCO")
