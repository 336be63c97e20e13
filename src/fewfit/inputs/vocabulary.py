"""What people and their tools call columns and folders. Case and punctuation do not count."""

import re
from typing import Any
from urllib.parse import unquote

from fewfit.images.formats import has_image_suffix
from fewfit.images.names import plain_name, words_of
from fewfit.images.sources import split_fragment

_PATHS = """
    path filepath imagepath imgpath filename file imagefile imagefilename imagename imgname image
    img photo picture paths filepaths filenames files images fname imageurl url imageid imgid
    photoid fileid idcode name id
"""
_LABELS = """
    label labels classname class category labelname target species classes classlabel categoryname
    classid labelid categoryid choice diagnosis
"""
PATHS, LABELS = _PATHS.split(), _LABELS.split()  # the earlier of two says more
# These are the label only where nothing else could be.
WEAK_LABELS = ("type", "tag", "tags", "y", "dx")
SPLITS = ("split", "partition", "subset", "set")
GROUPS = ("group", "groupid", "groups")
# Four columns of a box, and how they are meant.
BOXES = {
    ("xmin", "ymin", "xmax", "ymax"): "corners",
    ("minx", "miny", "maxx", "maxy"): "corners",
    ("x0", "y0", "x1", "y1"): "corners",
    ("x1", "y1", "x2", "y2"): "corners",
    ("xtl", "ytl", "xbr", "ybr"): "corners",
    ("left", "top", "right", "bottom"): "corners",
    ("xcenter", "ycenter", "w", "h"): "centre",
    ("centerx", "centery", "w", "h"): "centre",
    ("cx", "cy", "w", "h"): "centre",
    ("xc", "yc", "w", "h"): "centre",
    ("xmin", "ymin", "w", "h"): "corner",
    ("x1", "y1", "w", "h"): "corner",
    ("left", "top", "w", "h"): "corner",
    ("x", "y", "w", "h"): "corner",
}

_ID = "(id|ids|uid|uuid|no|nr|nbr|num|number|name|code|key|hash|idx|index|ref|identifier)"
# A `plant` or a `person` may be the class, but a `plant_id` is one plant.
_GROUP = re.compile(
    f"(patient|subject|participant|donor|sequence|seq|lesion|specimen){_ID}?|mrn"
    f"|(source|src|original|parent)?(video|clip|recording|slide)({_ID}|file|filename|path|url)?"
    f"|(person|individual|animal|plant|case|study|studyinstance|series|session|scene|track|burst"
    f"|object|plate|well|wafer|lot|batch|pat|pt|subj|vid|mouse|writer|signer){_ID}"
)
_BOOKKEEPING = re.compile(
    r"(unnamed\d+|index.*|id|annotationid|annotator|createdat|updatedat|leadtime|date|time(stamp)?"
    r"|notes?|text|caption|description|comments?|remarks?"
    r"|(image|img)?(width|height)|size|confidence|score|k?fold|licen[cs]e)"
)
_ANNOTATIONS = re.compile(r"(annotations?|anns?|annots?|labels?|xmls?|meta(data)?|splits?|csvs?)")
_PORTION = re.compile(
    r"(data|images?)?(fold|batch|chunk|shard|split|patient|donor|slide)\d+"
    r"|(originals?|raw|aug|augmented)(data|dataset|images?)?"
)
_NO_LABEL = re.compile("unlabell?ed")
_NO_GROUP = ("", "na", "nan", "null", "none", "unknown", "missing")
_STORAGE = re.compile(
    r"(jpeg|all|raw)?(images?|imgs?|photos|masks|batch|part|chunk|data)(part)?\d*|.*imagespart\d+"
)


def names_image(cell: Any) -> bool:
    """Whether a cell is the path or address of an image, or the name of a part of one."""
    if not isinstance(cell, str) or "." not in cell:
        return False
    path = without_address(cell.strip())
    return has_image_suffix(path) or split_fragment(path)[0] != path


def without_address(path: str) -> str:
    """The file's path in a web address, or in Label Studio's `/data/local-files/?d=PATH`."""
    if "/?d=" in path:
        return unquote(path.partition("/?d=")[2])
    return unquote(path.partition("://")[2].partition("?")[0]) if "://" in path else path


def is_path_column(name: str) -> bool:
    words = words_of(name)
    return plain_name(name) in PATHS or (len(words) == 2 and words[-1] == "id")


def is_weak_label(name: str) -> bool:
    last = (words_of(name) or [""])[-1]
    return plain_name(name) in WEAK_LABELS or last in ("label", "class", "category", "type")


def is_group_column(name: str) -> bool:
    return bool(_GROUP.fullmatch(plain_name(name)))


def is_bookkeeping(name: str) -> bool:
    return bool(_BOOKKEEPING.fullmatch(plain_name(name)))


def is_known_column(name: str) -> bool:
    key = plain_name(name)
    return key in (*PATHS, *LABELS, *WEAK_LABELS, *SPLITS, *GROUPS) or is_group_column(name)


def box_part(name: str) -> tuple[str, bool]:
    """A column's name as BOXES has it, and whether it says that it is a box's."""
    key = plain_name(name)
    part = re.sub(r"^(boundingbox|bbox|box|roi)", "", key).replace("centre", "center")
    return {"width": "w", "height": "h"}.get(part, part), key.startswith(("b", "roi"))


def holds_annotations(folder_name: str) -> bool:
    return bool(_ANNOTATIONS.fullmatch(plain_name(folder_name)))


def holds_masks(folder_name: str) -> bool:
    key = plain_name(folder_name)
    return holds_annotations(key) or bool(re.search("mask|segmentation|groundtruth|panoptic", key))


def is_portion(folder_name: str) -> bool:
    """Whether a folder is named as one of several lots of the same data."""
    return bool(_PORTION.fullmatch(plain_name(folder_name)))


def is_no_label(label: str) -> bool:
    """Roboflow gives images without a label this class."""
    return bool(_NO_LABEL.fullmatch(label.casefold()))


def is_no_group(cell: str) -> bool:
    return plain_name(cell) in _NO_GROUP


def is_storage(folder_name: str) -> bool:
    """Whether a folder is named for holding images, as `images_part_1` is, and not for a class."""
    return bool(_STORAGE.fullmatch(plain_name(folder_name)))
