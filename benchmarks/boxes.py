"""Accuracy from Pascal VOC files, beside that on the same boxes cut beforehand with Pillow.

    python benchmarks/boxes.py BCCD_Dataset/BCCD SCRATCH_FOLDER

It learns from the first 20 photos of `ImageSets/Main/train.txt`, and tests on all of `test.txt`.
"""

import shutil
import sys
from pathlib import Path
from xml.etree import ElementTree

from PIL import Image

import fewfit

_TRAINING_PHOTOS = 20


def lay_out(data: Path, split: str, names: list[str], scratch: Path) -> None:
    (boxes := scratch / "boxes" / split).mkdir(parents=True)
    for name in names:
        annotation = shutil.copy(data / f"Annotations/{name}.xml", boxes)
        photo = Image.open(shutil.copy(data / f"JPEGImages/{name}.jpg", boxes))
        for number, cell in enumerate(ElementTree.parse(annotation).findall("object")):
            corners = [int(cell.findtext(f"bndbox/{k}")) for k in ("xmin", "ymin", "xmax", "ymax")]
            if all((crop := photo.crop(corners)).size):
                folder = scratch / "crops" / split / cell.findtext("name")
                folder.mkdir(parents=True, exist_ok=True)
                crop.save(folder / f"{name}-{number}.png", compress_level=1)


def main() -> None:
    data, scratch = map(Path, sys.argv[1:])
    for split, count in (("train", _TRAINING_PHOTOS), ("test", None)):
        names = (data / f"ImageSets/Main/{split}.txt").read_text().split()
        lay_out(data, split, names[:count], scratch)
    for form in ("boxes", "crops"):
        test = fewfit.fit(scratch / form, effort="fast").record.test
        right = test.probabilities.argmax(axis=1) == test.labels
        print(f"{form}: {right.sum()} of {len(right)} right, {right.mean():.1%}")


if __name__ == "__main__":
    main()
