"""Omniglot (Lake, Salakhutdinov and Tenenbaum 2015): its layout, two splits and one-shot runs."""

import re
from collections import Counter
from collections.abc import Sequence

from fewfit.datasets.locations import image_set, parts_of, text_of
from fewfit.errors import InputError
from fewfit.images.sources import Location
from fewfit.inputs.imageset import ImageSet

DRAWING_SIZE = 105
CHARACTERS = {
    "omniglot-hard": {"train": 883, "val": 81, "test": 659},
    "omniglot-common": {"train": 1028, "val": 172, "test": 423},
}

# The evaluation alphabets, as Vinyals et al. 2016 divide them. Gurmukhi is cut after its 41st
# character, so that training and validation have 1,200 together.
_COMMON_TRAIN = {
    *("Angelic", "Atemayar_Qelisayer", "Atlantean", "Aurek-Besh", "Avesta", "Ge_ez"),
    *("Glagolitic", "Gurmukhi"),
}
_COMMON_TEST = {
    *("Kannada", "Keble", "Malayalam", "Manipuri", "Mongolian", "Old_Church_Slavonic_(Cyrillic)"),
    *("Oriya", "Sylheti", "Syriac_(Serto)", "Tengwar", "Tibetan", "ULOG"),
}
_COMMON_VAL = {"Armenian", "Bengali", "Early_Aramaic", "Hebrew", "Mkhedruli_(Georgian)"}
_LAST_TRAINING_GURMUKHI = "character41"
_HARD_VAL_ALPHABETS = 5


def turned(name: str, quarter_turns: int) -> str:
    return f"{name}/rot{90 * quarter_turns:03}"


def upright(name: str) -> str:
    return re.sub(r"/rot\d{3}$", "", name)


def in_evaluation_alphabet(name: str) -> bool:
    alphabet, _, character = name.partition("/")
    return bool(character) and (alphabet in _COMMON_TRAIN or alphabet in _COMMON_TEST)


def is_drawing(parts: Sequence[str]) -> bool:
    """Whether a path ends as `Alphabet/character07/0709_01.png` does."""
    return len(parts) >= 3 and re.fullmatch(r"character\d\d", parts[-2]) is not None


def is_run_image(parts: Sequence[str]) -> bool:
    return re.fullmatch(r"run\d\d/(training|test)", "/".join(parts[-3:-1])) is not None


def read_characters(sources: Sequence[Location], benchmark: str) -> dict[str, ImageSet]:
    """The drawings of each split. One that is there both zipped and unpacked counts once."""
    drawings: dict[tuple[str, str], Location] = {}
    evaluation = set()
    for source in sources:
        if is_drawing(parts := parts_of(source)):
            name = f"{parts[-3]}/{parts[-2]}"
            drawings.setdefault((name, parts[-1]), source)
            if parts[-4:-3] == ("images_evaluation",) or in_evaluation_alphabet(name):
                evaluation.add(name)
    names = sorted({name for name, _ in drawings})
    split_of = _hard_split(names, evaluation)
    if benchmark == "omniglot-common":
        split_of = {name: _common_split(name) for name in names}
    rows = [(source, name) for (name, _), source in sorted(drawings.items(), key=lambda i: i[0])]
    return {
        split: image_set(row for row in rows if split_of[row[1]] == split)
        for split in ("train", "val", "test")
    }


def _hard_split(names: Sequence[str], evaluation: set[str]) -> dict[str, str]:
    sizes = Counter(name.partition("/")[0] for name in names if name not in evaluation)
    smallest = sorted(sizes, key=sizes.__getitem__)[: min(_HARD_VAL_ALPHABETS, len(sizes) // 2)]
    background = {name: "val" if name.partition("/")[0] in smallest else "train" for name in names}
    return background | dict.fromkeys(evaluation, "test")


def _common_split(name: str) -> str:
    alphabet, character = name.split("/")
    if alphabet in _COMMON_TEST or (alphabet == "Gurmukhi" and character > _LAST_TRAINING_GURMUKHI):
        return "test"
    return "val" if alphabet in _COMMON_VAL else "train"


def read_runs(sources: Sequence[Location]) -> ImageSet:
    """Each class of each run, as its training image and then its test image."""
    runs: dict[str, dict[str, Location]] = {}
    for source in sources:
        if is_run_image(parts := parts_of(source)):
            runs.setdefault(parts[-3], {}).setdefault("/".join(parts[-3:]), source)
    rows = [_read_run(name, images) for name, images in sorted(runs.items())]
    if len({len(run) for run in rows}) > 1:
        raise InputError("The one-shot runs differ in size. Use a whole copy of all_runs.zip.")
    return image_set(row for run in rows for row in run)


def _read_run(run: str, images: dict[str, Location]) -> list[tuple[Location, str]]:
    answers = next(iter(images.values())).parent.parent / "class_labels.txt"
    words = text_of(answers).split()
    if sorted(words) != sorted(images) or len(words) % 2:
        raise InputError(
            f"{answers} is missing, or does not pair each test image of {run} with a training "
            "image. Use a whole copy of all_runs.zip."
        )
    return [
        (images[path], f"{run}/{training.rpartition('/')[2].removesuffix('.png')}")
        for training, test in sorted(zip(words[1::2], words[::2], strict=True))
        for path in (training, test)
    ]
