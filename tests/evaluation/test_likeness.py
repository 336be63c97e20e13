import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageOps

from fewfit.evaluation.likeness import find_groups, find_pictures
from fewfit.images.decode import decode
from fewfit.images.preprocessing import Preprocessing
from fewfit.images.signature import SIGNATURE_WIDTH, signature
from fewfit.images.sources import content_hash


def groups(images, declared=None):
    signatures = [signature(image, decode(image, Preprocessing())) for image in images]
    hashes = [content_hash(image) for image in images]
    pictures = find_pictures(hashes, np.reshape(signatures, (-1, SIGNATURE_WIDTH)))
    blank = [""] * len(images)
    return find_groups(pictures, declared or [None] * len(images), blank, pictures).tolist()


def test_edited_copies_join_their_original_and_other_photos_do_not(photo, encode):
    originals = [photo(seed, (200, 150), cells=9) for seed in range(12)]
    edits = [
        lambda image: image.copy(),
        lambda image: encode(image, "JPEG", quality=50),
        lambda image: image.resize((80, 60)),
        ImageOps.mirror,
        lambda image: image.rotate(90, expand=True),
    ]
    copies = [edit(image) for edit in edits for image in originals]
    assert groups(originals + copies) == list(range(12)) * (len(edits) + 1)


def test_flat_images_are_copies_only_when_they_are_the_same():
    colours = ["red", "blue", "white", (250, 250, 250), "black", "red"]
    assert groups([Image.new("RGB", (20, 20), colour) for colour in colours]) == [0, 1, 2, 3, 4, 0]


def test_the_same_shape_in_another_colour_place_or_size_is_not_a_copy():
    drawings = []
    for colour in ("#c03030", "#308030"):
        for box in ((16, 16, 48, 48), (19, 16, 51, 48), (13, 13, 51, 51)):
            drawings.append(Image.new("RGB", (64, 64), "white"))
            ImageDraw.Draw(drawings[-1]).ellipse(box, colour)
    assert groups(drawings) == list(range(6))


def test_a_slow_pan_does_not_chain_into_one_group(photo):
    scene = photo(size=(400, 400), cells=30)
    found = groups([scene.crop((left, 0, left + 100, 100)) for left in range(0, 120, 2)])
    assert np.bincount(found).max() <= 30


def test_no_images_and_one_image_are_grouped(photo):
    assert (groups([]), groups([photo()])) == ([], [0])


@given(st.lists(st.tuples(st.integers(0, 5), st.sampled_from([None, "p", "q"])), max_size=8))
def test_groups_are_what_copies_and_declared_groups_link(photo, rows):
    found = groups([photo(seed) for seed, _ in rows], [group for _, group in rows])
    linked = np.array([[a == c or (b is not None and b == d) for c, d in rows] for a, b in rows])
    reached = np.linalg.matrix_power(linked.reshape(len(rows), len(rows)), 8)
    assert (np.equal.outer(found, found) == reached).all()
