"""Whether the web bundle, in Chromium, gives its model's labels.

    python benchmarks/web_agreement.py MODEL IMAGES [--most 200] [--int8] [--canvas]

It draws from the photos under IMAGES, less those that the model learnt from. Every fourth is made
a phone's: enlarged to 12 megapixels, given grain, and stored sideways or upside down with an EXIF
orientation, half of those in Display P3. --canvas adds the labels that a plain canvas would give.
It needs onnxruntime-web where .ci/run installs it.
"""

import argparse
import io
import shutil
import struct
import tempfile
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageCms
from playwright.sync_api import sync_playwright

import fewfit
from fewfit.images.sources import content_hash
from fewfit.inputs.finding import find_images
from fewfit.runtime.seen import short_hash

RUNTIME = Path(__file__).parents[1] / ".venv/web/onnxruntime"
QUIET = "--disable-gpu --disable-quic --disable-background-networking --disable-component-update"
STORED = {
    6: Image.Transpose.ROTATE_90,
    8: Image.Transpose.ROTATE_270,
    3: Image.Transpose.ROTATE_180,
}
P3 = {"r": (0.5151, 0.2412, -0.0011), "g": (0.292, 0.6922, 0.0419), "b": (0.1571, 0.0666, 0.7841)}
OPEN = "async () => { window.model = await (await import('/fewfit.js')).load(); }"
LABEL = """async ([address, plainly]) => {
  let file = await (await fetch(address)).blob();
  if (plainly) {
    const { size } = model.about.preprocessing, canvas = new OffscreenCanvas(size, size);
    canvas.getContext("2d").drawImage(await createImageBitmap(file), 0, 0, size, size);
    file = await canvas.convertToBlob();
  }
  return model.label(file);
}"""


class Handler(SimpleHTTPRequestHandler):
    def log_message(self, *_: object) -> None:
        pass


def display_p3() -> bytes:
    """sRGB's profile, whose curves it shares, with other primaries."""
    profile = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    for colour, xyz in P3.items():
        (start,) = struct.unpack_from(">I", profile, profile.index(f"{colour}XYZ".encode()) + 4)
        struct.pack_into(">3i", profile, start + 8, *(round(65536 * each) for each in xyz))
    return bytes(profile)


def as_from_a_phone(source: Path, number: int) -> bytes:
    image, orientation = Image.open(source).convert("RGB"), list(STORED)[number % 3]
    profile = display_p3() if number % 2 else None
    if profile:
        image = ImageCms.profileToProfile(
            image, ImageCms.createProfile("sRGB"), io.BytesIO(profile)
        )
    image = image.transpose(STORED[orientation])
    size = (4032, 3024) if image.width >= image.height else (3024, 4032)
    grain = Image.fromarray(np.random.default_rng(number).integers(0, 256, size[::-1], np.uint8))
    image = Image.blend(image.resize(size, Image.Resampling.BILINEAR), grain.convert("RGB"), 0.04)
    exif, file = Image.Exif(), io.BytesIO()
    exif[ExifTags.Base.Orientation] = orientation
    image.save(file, "JPEG", quality=92, exif=exif, icc_profile=profile)
    return file.getvalue()


def write_photos(model: fewfit.Classifier, options: argparse.Namespace, folder: Path) -> list[Path]:
    found, seen = list(find_images(options.images)), model.seen().hashes
    drawn = [found[at] for at in np.random.default_rng(0).permutation(len(found))]
    new = [each for each in drawn if short_hash(content_hash(each)) not in seen][: options.most]
    photos = [folder / f"{number}.photo" for number in range(len(new))]
    for number, (source, photo) in enumerate(zip(new, photos, strict=True)):
        photo.write_bytes(
            source.read_bytes() if number % 4 else as_from_a_phone(source, number // 4)
        )
    return photos


def in_chromium(folder: Path, photos: list[Path], ways: list[bool]) -> list[list[dict]]:
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    with sync_playwright() as driver:
        browser = driver.chromium.launch(
            executable_path=shutil.which("chromium"), args=QUIET.split()
        )
        page = browser.new_page()
        page.goto(f"http://127.0.0.1:{server.server_port}/package.json")
        page.evaluate(OPEN)
        print("Chromium", browser.version)
        return [[page.evaluate(LABEL, [each.name, way]) for each in photos] for way in ways]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("images", type=Path)
    parser.add_argument("--most", type=int, default=200)
    parser.add_argument("--int8", action="store_true")
    parser.add_argument("--canvas", action="store_true")
    options = parser.parse_args()
    model = fewfit.load(options.model)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "bundle")
        size_mb = fewfit.export(model, folder, web=True, int8=options.int8).size_mb
        shutil.copytree(RUNTIME, folder / "onnxruntime")
        photos = write_photos(model, options, folder)
        own = list(model.stream(photos))
        answers = in_chromium(folder, photos, [False, True][: 1 + options.canvas])
    widths, counts = np.unique([len(each.features) for each in own], return_counts=True)
    print(f"{size_mb:.0f} MB. Photos that stop at each of {len(widths)} stages: {counts}.\n")
    print(
        "| Resized by | Photos | Count | Same label | Same status | Most that a probability moves |"
    )
    print("|---|---|--:|--:|--:|--:|")
    is_phones = np.arange(len(own)) % 4 == 0
    for way, found in zip(("the bundle", "a canvas"), answers, strict=False):
        rows = np.array(
            [
                [ours.label == theirs["label"], ours.status == theirs["status"], moved]
                for ours, theirs in zip(own, found, strict=True)
                for moved in [np.abs(ours.probabilities - theirs["probabilities"]).max()]
            ]
        )
        for kind, part in (("as they are", rows[~is_phones]), ("a phone's", rows[is_phones])):
            labels, statuses, most = *part[:, :2].sum(axis=0), part[:, 2].max()
            print(f"| {way} | {kind} | {len(part)} | {labels:.0f} | {statuses:.0f} | {most:.2g} |")


if __name__ == "__main__":
    main()
