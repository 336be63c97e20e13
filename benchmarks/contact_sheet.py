"""Draw every image in a folder as the network sees it, to check the decoder by eye.

python benchmarks/contact_sheet.py FOLDER sheet.png
"""

import argparse
from pathlib import Path

from PIL import Image, ImageDraw

from fewfit.errors import UnreadableImageError
from fewfit.images.decode import decode
from fewfit.images.preprocessing import Preprocessing
from fewfit.images.sources import source_name
from fewfit.inputs.finding import find_images

CAPTION, GAP = 16, 6  # pixels


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("sheet", type=Path)
    parser.add_argument("--size", type=int, default=160)
    parser.add_argument("--columns", type=int, default=10)
    options = parser.parse_args()

    sources = list(find_images(options.folder))
    width, height = options.size + GAP, options.size + CAPTION + GAP
    rows = max(1, -(-len(sources) // options.columns))
    sheet = Image.new("RGB", (options.columns * width, rows * height), "lightsteelblue")
    unreadable = 0
    for position, source in enumerate(sources):
        row, column = divmod(position, options.columns)
        left, top = column * width, row * height
        try:
            pixels = decode(source, Preprocessing(size=options.size))
            sheet.paste(Image.fromarray(pixels), (left, top))
        except UnreadableImageError as error:
            unreadable += 1
            print(f"{source_name(source)}: {error}")
        caption = Path(source_name(source)).name
        ImageDraw.Draw(sheet).text((left, top + options.size + 2), caption, "black")
    sheet.save(options.sheet)
    print(f"{len(sources)} images, {unreadable} unreadable: {options.sheet}")


if __name__ == "__main__":
    main()
