import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageOps

from fewfit.evaluation import nearest
from fewfit.evaluation.likeness import copies_of, find_groups, find_pictures, kinship
from fewfit.features.taps import OUTPUT, Tap
from fewfit.images.decode import decode
from fewfit.images.preprocessing import Preprocessing
from fewfit.images.signature import SIGNATURE_WIDTH, signature
from fewfit.images.sources import content_hash

WIDTH = 200
TAPS = [Tap(layer=2, pooling="mean", prior=1, width=8), OUTPUT.model_copy(update={"width": WIDTH})]


def signed(images):
    signatures = [signature(image, decode(image, Preprocessing())) for image in images]
    return [content_hash(image) for image in images], np.reshape(signatures, (-1, SIGNATURE_WIDTH))


def pictures(images):
    return find_pictures(*signed(images)).tolist()


def marked(scene, *corners, colour="black", width=1):
    scene = scene.copy()
    ImageDraw.Draw(scene).line(corners, colour, width)
    return scene


def noisy(image, seed):
    noise = np.random.default_rng(seed).normal(0, 2, (image.height, image.width, 3))
    return Image.fromarray((image + noise).clip(0, 255).astype(np.uint8))


@pytest.mark.parametrize("size", [(32, 32), (200, 150), (900, 600)])
def test_copies_join_their_original_and_other_photos_do_not(photo, encode, size):
    originals = [photo(seed, size, cells=5) for seed in range(4)]
    edits = [
        lambda image: encode(image, "JPEG", quality=70),
        lambda image: image.resize((image.width * 2 // 3, image.height * 2 // 3)),
        lambda image: image.resize((image.width * 2, image.height * 2)),
        lambda image: encode(ImageOps.mirror(image), "WEBP"),
        lambda image: np.rot90(image),
    ]
    copies = [edit(image) for edit in edits for image in originals]
    assert pictures(copies + originals) == list(range(4)) * (len(edits) + 1)


def test_a_scratch_of_one_pixel_makes_another_picture_whose_copies_are_still_found(photo, encode):
    scene = photo(size=(400, 300))
    shots = [scene, *(marked(scene, x, 100, x + 25, 112) for x in range(30, 330, 50))]
    assert pictures(shots + [encode(shot, "JPEG", quality=85) for shot in shots]) == [*range(7)] * 2


def test_a_mark_shows_through_a_cameras_noise(photo, encode):
    scene = photo(size=(400, 300))
    shots = [noisy(marked(scene, x, 100, x + 25, 112, width=2), x) for x in range(30, 330, 50)]
    assert pictures([encode(shot, "JPEG", quality=90) for shot in shots]) == list(range(6))


def test_a_spot_of_another_colour_makes_another_picture():
    scene = marked(Image.new("RGB", (300, 300), "white"), 40, 60, 240, 200, colour="grey", width=90)
    equally_bright = (200, 90, 130), (70, 158, 130)
    spots = [marked(scene, 140, 130, 148, 130, colour=each, width=8) for each in equally_bright]
    assert pictures(spots) == [0, 1]


def test_frames_of_a_video_are_different_pictures(photo, encode):
    scene = photo(size=(400, 300), cells=30)
    pan = [scene.crop((left, 0, left + 200, 200)) for left in range(6)]
    walk = [marked(scene, x, 100, x, 130, colour="red", width=14) for x in range(50, 68, 3)]
    assert pictures([encode(frame, "JPEG") for frame in pan + walk]) == list(range(12))


def test_a_slow_fade_does_not_chain_into_one_picture(photo):
    frames = [np.asarray(photo()) + np.uint8(level) for level in range(12)]
    assert np.bincount(pictures(frames)).max() <= 3


def test_one_form_with_other_figures_is_another_picture():
    forms = []
    for total in ("1204.50", "7731.00", "1204.50"):
        pen = ImageDraw.Draw(page := Image.new("L", (600, 800), "white"))
        pen.multiline_text((40, 40), "The usual monthly order\n" * 20, font_size=24)
        pen.text((420, 700), total, font_size=24)
        forms.append(page)
    assert pictures([*forms[:2], forms[2].resize((450, 600))]) == [0, 1, 0]


def test_blank_images_are_copies_only_when_they_are_the_same():
    colours = ["red", "blue", "white", (250, 250, 250), "black", "red"]
    flat = [Image.new("RGB", (20 + at, 20), colour) for at, colour in enumerate(colours)]
    assert pictures(flat) == [0, 1, 2, 3, 4, 0]
    assert pictures([noisy(Image.new("RGB", (99, 99), "grey"), seed) for seed in (0, 1)]) == [0, 1]


def test_tiny_images_that_differ_in_one_pixel_are_not_copies():
    icon = np.random.default_rng(0).integers(0, 2, (12, 12), np.uint8) * 255
    other = icon.copy()
    other[3, 7] ^= 255
    assert pictures([icon, other]) == [0, 1]


def test_the_same_shape_in_another_colour_place_or_size_is_not_a_copy():
    drawings = []
    for colour in ("#c03030", "#308030"):
        for box in ((16, 16, 48, 48), (19, 16, 51, 48), (13, 13, 51, 51)):
            drawings.append(Image.new("RGB", (64, 64), "white"))
            ImageDraw.Draw(drawings[-1]).ellipse(box, colour)
    assert pictures(drawings) == list(range(6))


def test_a_thumbnail_does_not_join_the_pictures_that_it_cannot_tell_apart(photo):
    scene = photo(size=(400, 300))
    found = pictures([scene.resize((40, 30)), scene, marked(scene, 90, 90, 110, 99)])
    assert found[1] != found[2] and found[0] in found[1:]


def test_no_images_one_image_and_images_without_a_signature(photo):
    assert (pictures([]), pictures([photo()])) == ([], [0])
    blank = np.zeros((3, SIGNATURE_WIDTH), np.float16)
    assert find_pictures(["a", "b", "a"], blank).tolist() == [0, 1, 0]
    assert copies_of(blank, signed([Image.new("RGB", (9, 9))])[1]).tolist() == [-1]


def test_copies_are_found_without_comparing_every_pair(photo, encode, monkeypatch):
    monkeypatch.setattr(nearest, "_LEAF", 16)
    originals = [photo(seed) for seed in range(30)]
    _, known = signed(originals)
    _, copies = signed([encode(image, "JPEG", quality=90) for image in originals])
    assert copies_of(known, copies).tolist() == list(range(30))


def test_what_is_stored_of_a_picture_never_changes():
    pixels = (np.arange(48 * 48 * 3).reshape(48, 48, 3) ** 2 % 251).astype(np.uint8)
    stored = [48.0, 3.51, -1.96, 10.12, 5.46, 24.39, -23.78, -21.64, -43.06]
    assert signature(pixels, pixels)[::80] == pytest.approx(stored, rel=0.01, abs=0.01)


def features_of(points):
    """An inner layer comes first, and says nothing."""
    return np.hstack([np.ones((len(points), 8)), points]).astype(np.float16)


def groups_of(points, labels, names=None):
    count = len(labels)
    given = np.arange(count), [None] * count, names or [""] * count, np.array(labels)
    return find_groups(*given, TAPS, features_of(points)).tolist()


def classes_of(photos, random):
    """Two classes, of so many photos each."""
    centres = np.repeat(random.normal(size=(2, WIDTH)), photos, axis=0)
    return centres + random.normal(size=centres.shape), np.repeat([0, 1], photos)


@pytest.mark.parametrize(("photos", "versions"), [(2, 3), (8, 2), (5, 3), (4, 13), (3, 40)])
def test_the_versions_of_a_photo_share_a_group(photos, versions):
    points, labels = classes_of(photos, random := np.random.default_rng(0))
    points = np.repeat(points, versions, axis=0)
    found = groups_of(points + random.normal(0, 0.35, points.shape), np.repeat(labels, versions))
    assert found == np.repeat(range(2 * photos), versions).tolist()


def test_among_plain_photos_only_very_close_ones_share_a_group():
    points, labels = classes_of(10, random := np.random.default_rng(0))
    points[1] = points[0] + random.normal(0, 0.3, WIDTH)
    assert groups_of(points, labels) == [0, *range(19)]


def test_an_outlier_does_not_make_relatives_of_the_rest_of_its_class():
    points, labels = classes_of(10, np.random.default_rng(0))
    points[:9] = points[0] + points[:9] / 20
    points[9] = points[19]
    assert groups_of(points, labels) == list(range(20))


def test_parts_that_shade_into_each_other_do_not_chain_into_large_groups():
    random = np.random.default_rng(0)
    angles = random.uniform(0, 2 * np.pi, 160)
    points = np.stack([np.cos(angles), np.sin(angles)], axis=1) @ random.normal(size=(2, WIDTH))
    found = groups_of(points + random.normal(0, 0.15, points.shape), np.arange(160) % 2)
    assert np.bincount(found).max() <= 5


@pytest.mark.parametrize(("links", "largest"), [(1, 8), (9, 4)])
def test_relatives_join_the_boxes_of_two_photos_but_do_not_chain_all(links, largest):
    points, labels = classes_of(20, np.random.default_rng(0))
    photos = np.arange(40) // 2 % 10
    points[2 : 2 * links + 1 : 2] = points[1 : 2 * links : 2] + 0.01
    found = find_groups(
        np.arange(40), photos.tolist(), [""] * 40, labels, TAPS, features_of(points)
    )
    assert np.bincount(found).max() == largest


def test_roboflows_names_tell_of_one_photo():
    points, labels = classes_of(3, np.random.default_rng(0))
    photos = ["a/1_jpg", "a/1_jpg", "a/2_jpg", "b/1_jpg", "b/3_png", "b/3_png"]
    names = [f"{photo}.rf.{number:032x}.jpg" for number, photo in enumerate(photos)]
    assert groups_of(points, labels, names) == [0, 0, 1, 2, 3, 3]


def test_unlabelled_images_are_tied_to_their_copies_and_relatives(photo, encode):
    points, labels = classes_of(6, random := np.random.default_rng(0))
    photos, known = [photo(seed) for seed in range(12)], [0, 1, 2, 6, 7, 8]
    others = [encode(photos[1], "JPEG"), photos[3], photos[4], photos[4].resize((72, 48))]
    near = np.array([points[11], points[7] + random.normal(0, 0.3, WIDTH), points[4], points[4]])
    labelled = (*signed([photos[row] for row in known]), features_of(points[known]))
    found = kinship(
        TAPS, labelled, labels[known], np.arange(6) + 10, (*signed(others), features_of(near))
    )
    assert [each.tolist() for each in found] == [[1, -1, -1, -1], [11, 14, -1, -1], [0, 1, 2, 2]]


@given(st.lists(st.tuples(st.integers(0, 5), st.sampled_from([None, "p", "q"])), max_size=8))
def test_groups_are_what_copies_and_declared_groups_link(rows):
    same, declared = np.array([picture for picture, _ in rows]), [group for _, group in rows]
    found = find_groups(same, declared, [""] * len(rows), same)
    linked = np.array([[a == c or (b is not None and b == d) for c, d in rows] for a, b in rows])
    reached = np.linalg.matrix_power(linked.reshape(len(rows), len(rows)), 8)
    assert (np.equal.outer(found, found) == reached).all()
