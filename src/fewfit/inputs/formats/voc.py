"""Pascal VOC: an XML file for each photo."""

import os
import re
from xml.etree.ElementTree import Element

from fewfit.errors import InputError
from fewfit.images.names import split_name
from fewfit.images.sources import Location
from fewfit.inputs.extents import Extent, frame_of, number
from fewfit.inputs.formats.text import read_bytes, read_text, read_xml
from fewfit.inputs.records import LabelTable, Record
from fewfit.inputs.scanning import Scanner, above
from fewfit.inputs.vocabulary import holds_annotations

_SAMPLE = 5  # files that tell what the rest are


def is_voc(root: Element) -> bool:
    return root.tag == "annotation"


def read_voc_file(file: Location, root: Element) -> LabelTable:
    return LabelTable(file, _records(file.name, root), "Pascal VOC")


def find_voc(folder: Location, scanner: Scanner, encoding: str | None) -> LabelTable | None:
    """The files in a folder, or in its `Annotations`, with the splits of `ImageSets/Main`."""
    homes = [each for each in scanner.entries(folder).folders if holds_annotations(each.name)]
    homes = [folder, *(each for home in homes for each in scanner.folders(home))]
    files = [file for home in homes for file in scanner.files(home, ".xml")]
    if not any(re.search(rb"<annotation[\s>]", read_bytes(file)) for file in files[:_SAMPLE]):
        return None
    lists = _split_lists(folder, scanner)
    splits = {
        line.strip(): split
        for file, split in lists
        for line in read_text(file, encoding).content.splitlines()
    }
    records, read = [], [file for file, _ in lists]
    for file in files:
        name = os.path.relpath(str(file), str(folder))
        try:
            root = read_xml(file, encoding)
        except InputError as error:
            raise InputError(str(error)) from error  # among annotations, it is no stranger's file
        if is_voc(root):
            split = splits.get(file.name[:-4], "")
            records += [record._replace(split=split) for record in _records(name, root)]
            read.append(file)
    return LabelTable(folder, records, "Pascal VOC", is_folder=True, files=tuple(read))


def _split_lists(folder: Location, scanner: Scanner) -> list[tuple[Location, str]]:
    """In the order in which they override one another: `trainval` names the `val` photos too."""
    for top in [folder, above(folder)] if holds_annotations(folder.name) else [folder]:
        main = top / "ImageSets" / "Main"
        names = ("trainval", "train", "val", "test")
        if lists := [(f, split_name(n) or "") for n in names if (f := main / f"{n}.txt").is_file()]:
            return lists
    return []


def _records(name: str, root: Element) -> list[Record]:
    """The XML file's name comes first: `filename` goes stale when the pair is renamed."""
    frame = frame_of(root.findtext("size/width"), root.findtext("size/height"))
    records = []
    for position, each in enumerate(root.findall("object"), 1):
        left, top, right, bottom = (
            number(each.findtext(f"bndbox/{key}")) for key in ("xmin", "ymin", "xmax", "ymax")
        )
        records.append(
            Record(
                f"object {position} in {name}",
                name[:-4],
                each.findtext("name", ""),
                extent=Extent(left, top, right, bottom, frame),
                alias=root.findtext("filename", ""),
            )
        )
    return records
