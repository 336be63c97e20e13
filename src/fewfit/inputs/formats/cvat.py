"""The XML of "CVAT for images"."""

from xml.etree.ElementTree import Element

from fewfit.errors import InputError
from fewfit.images.names import split_name
from fewfit.images.sources import Location
from fewfit.inputs.extents import Extent, Size, around, frame_of, from_corner, number, turned
from fewfit.inputs.records import LabelTable, Record


def is_cvat(root: Element) -> bool:
    return root.tag == "annotations" and any(child.tag in ("image", "track") for child in root)


def read_cvat(file: Location, root: Element) -> LabelTable:
    """Tags label whole photos. In a file that has shapes as well, the shapes count."""
    if root.find("image") is None:
        raise InputError(f"{file} is 'CVAT for video'. Export it as 'CVAT for images'.")
    photos = root.findall("image")
    has_shapes = any(child.tag != "tag" for photo in photos for child in photo)
    records = []
    for photo in photos:
        frame = frame_of(photo.get("width"), photo.get("height"))
        split = split_name(photo.get("subset", "")) or ""  # a subset may have any name
        record = Record(f"image {photo.get('id')}", photo.get("name", ""), split=split)
        if tags := [tag.get("label", "") for tag in photo.findall("tag")]:
            tagged = record.labelled(tags)
            records.append(tagged._replace(fault="a tag among boxes") if has_shapes else tagged)
        for shape in photo:
            if shape.tag != "tag":
                extent = _extent(shape, frame)
                fault = "" if extent else f"a shape of the kind {shape.tag!r} has no box"
                label = shape.get("label", "")
                records.append(record._replace(label=label, extent=extent, fault=fault))
    return LabelTable(file, records, "CVAT")


def _extent(shape: Element, frame: Size | None) -> Extent | None:
    def numbers(*keys: str) -> list[float]:
        return [number(shape.get(key)) for key in keys]

    if shape.tag == "polygon":
        pairs = (point.partition(",") for point in shape.get("points", "").split(";"))
        return around(((number(x), number(y)) for x, _, y in pairs), frame)
    if shape.tag == "mask":
        x, y, width, height = numbers("left", "top", "width", "height")
        return from_corner(x, y, width, height, frame)
    if shape.tag == "box":
        left, top, right, bottom = numbers("xtl", "ytl", "xbr", "ybr")
    elif shape.tag == "ellipse":
        x, y, across, down = numbers("cx", "cy", "rx", "ry")
        left, top, right, bottom = x - across, y - down, x + across, y + down
    else:
        return None
    centre = (left + right) / 2, (top + bottom) / 2
    return turned(Extent(left, top, right, bottom, frame), number(shape.get("rotation")), centre)
