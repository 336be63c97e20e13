"""The edits and the made-up images that benchmarks/likeness.py tries."""

import io
import random
from collections.abc import Callable

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageFont, ImageOps


def saved(image: Image.Image, kind: str = "JPEG", **options) -> bytes:
    file = io.BytesIO()
    image.convert("RGB").save(file, kind, **options)
    return file.getvalue()


def scaled(image: Image.Image, factor: float, resample: int | None = None) -> Image.Image:
    return image.resize([round(side * factor) for side in image.size], resample)


EDITS: dict[str, Callable] = {
    "JPEG 85": lambda image: saved(image, quality=85),
    "JPEG 60": lambda image: saved(image, quality=60),
    "WebP": lambda image: saved(image, "WEBP"),
    "3/4": lambda image: scaled(image, 0.75),
    "1/2": lambda image: scaled(image.convert("RGB"), 0.5, Image.Resampling.LANCZOS),
    "0.6, JPEG": lambda image: saved(scaled(image.convert("RGB"), 0.6, Image.Resampling.BILINEAR)),
    "x 1.5, JPEG": lambda image: saved(scaled(image.convert("RGB"), 1.5)),
    "mirror, JPEG": lambda image: saved(ImageOps.mirror(image)),
    "turn": lambda image: image.rotate(90, expand=True),
}


def cropped(image: Image.Image, dice: random.Random, most: float = 0.3) -> Image.Image:
    cut = dice.uniform(most / 6, most)
    (width, height), x, y = image.size, dice.uniform(0, cut), dice.uniform(0, cut)
    return image.crop((x * width, y * height, (1 - cut + x) * width, (1 - cut + y) * height))


def augmented(image: Image.Image, dice: random.Random) -> Image.Image:
    image = cropped(ImageOps.mirror(image) if dice.random() < 0.5 else image, dice, 0.2)
    image = ImageEnhance.Brightness(image.rotate(dice.uniform(-15, 15)))
    return image.enhance(dice.uniform(0.85, 1.15))


def shot(image: Image.Image, dice: random.Random) -> bytes:
    """As a camera would give it, with its sensor's noise."""
    noise = np.random.default_rng(dice.getrandbits(32)).normal(0, 2, (*image.size[::-1], 3))
    return saved(Image.fromarray((image + noise).clip(0, 255).astype(np.uint8)), quality=90)


def scratched(scene: Image.Image, dice: random.Random, width: int = 2) -> Image.Image:
    scene = scene.copy()
    x, y = (dice.uniform(0.1, 0.8) * side for side in scene.size)
    colour = "black" if scene.convert("L").getpixel((x, y)) > 128 else "white"
    ImageDraw.Draw(scene).line((x, y, x + scene.width / 12, y + scene.height / 20), colour, width)
    return scene


def frame(scene: Image.Image, number: int) -> Image.Image:
    """Something small crosses a still scene, three pixels a frame."""
    scene = scene.copy()
    ImageDraw.Draw(scene).ellipse((20 + 3 * number, 100, 45 + 3 * number, 125), "red")
    return scene


def form(dice: random.Random) -> Image.Image:
    """One printed form, filled in with other figures."""
    page = Image.new("RGB", (600, 800), "white")
    pen, font = ImageDraw.Draw(page), ImageFont.load_default(20)
    for line in range(16):
        pen.text((40, 40 + 40 * line), f"Item {line} of the usual monthly order", "black", font)
    for line in (3, 15):
        pen.text((460, 40 + 40 * line), str(dice.randrange(10**5, 10**6)), "black", font)
    return page


def hard_kinds(scene: Image.Image, dice: random.Random, count: int) -> dict[str, list]:
    """Different pictures, none of which is a copy of another."""
    grey = Image.new("RGB", (256, 256), "grey")
    icons = np.random.default_rng(0).integers(0, 2, (count, 8, 8), np.uint8) * 255
    return {
        "a fixed camera": [scratched(scene, dice, 1) for _ in range(count)],
        "the same, with noise": [shot(scratched(scene, dice), dice) for _ in range(count)],
        "video frames": [saved(frame(scene, number)) for number in range(count)],
        "a slow pan": [saved(scene.crop((at, 0, at + 256, 256))) for at in range(count)],
        "one form": [saved(form(dice)) for _ in range(count)],
        "blank, with noise": [shot(grey, dice) for _ in range(count)],
        "blank, scratched": [scratched(grey, dice, 1) for _ in range(count)],
        "8 pixels": list(icons),
    }
