import os

import numpy as np
import pytest
from PIL import Image

from fewfit.datasets import arrays
from fewfit.datasets.arrays import decoded_array
from fewfit.errors import InputError
from fewfit.files import feature_cache_folder
from fewfit.images.decode import decode
from fewfit.images.preprocessing import Preprocessing

SMALL = Preprocessing(size=8)


@pytest.fixture
def files(tmp_path, make_classes):
    return sorted(make_classes(tmp_path, ["a"], count=5).rglob("*.png"))


@pytest.fixture
def decoded(monkeypatch):
    seen = []

    def counting(source, preprocessing):
        seen.append(source)
        return decode(source, preprocessing)

    monkeypatch.setattr(arrays, "decode", counting)
    monkeypatch.setattr(arrays, "_CHUNK", 2)
    return seen


def entries():
    return sorted((feature_cache_folder() / "arrays").iterdir())


def test_images_are_decoded_once_and_in_order(files, decoded):
    for mean in (0, 1):
        pixels = decoded_array(files, Preprocessing(size=8, mean=(mean,) * 3))
        assert np.array_equal(pixels, [decode(file, SMALL) for file in files])
    assert len(decoded) == 5


def test_other_preprocessing_is_decoded_afresh(files):
    cropped = Preprocessing(size=8, crop=0.5)
    decoded_array(files, SMALL)
    assert np.array_equal(decoded_array(files, cropped)[0], decode(files[0], cropped))


def test_an_edit_that_keeps_size_and_date_is_seen(tmp_path):
    path = tmp_path / "a.bmp"
    Image.new("RGB", (8, 8), "red").save(path)
    before = path.stat()
    decoded_array([path], SMALL)
    while path.stat().st_ctime_ns == before.st_ctime_ns:
        Image.new("RGB", (8, 8), "blue").save(path)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert decoded_array([path], SMALL)[0, 0, 0].tolist() == [0, 0, 255]


@pytest.mark.parametrize(
    "damage", [lambda b: b"", lambda b: b[:-9], lambda b: b[:99] + bytes([b[99] ^ 1]) + b[100:]]
)
def test_a_damaged_entry_is_computed_again(files, damage):
    expected = decoded_array(files, SMALL)
    (entry,) = entries()
    sound = entry.read_bytes()
    entry.write_bytes(damage(sound))
    assert np.array_equal(decoded_array(files, SMALL), expected)
    assert entry.read_bytes() == sound


def test_a_large_array_is_mapped_and_writing_to_it_spares_the_cache(files, decoded, monkeypatch):
    monkeypatch.setattr(arrays, "MAP_ABOVE_BYTES", 100)
    pixels = decoded_array(files, SMALL)
    assert isinstance(pixels, np.memmap)
    pixels[:] = 0
    assert decoded_array(files, SMALL).any()
    assert len(decoded) == 5


def test_the_least_recently_used_entry_goes_first(files, decoded, monkeypatch):
    monkeypatch.setattr(arrays, "MAX_CACHE_BYTES", 400)
    for number in (0, 1):
        decoded_array([files[number]], SMALL)
    for entry in entries():
        os.utime(entry, (1, 1))
    for number in (0, 2, 0):
        decoded_array([files[number]], SMALL)
    assert len(entries()) == 2
    assert decoded == files[:3]


def test_a_cache_that_cannot_be_written_leaves_the_array_in_memory(files, decoded, monkeypatch):
    monkeypatch.setenv("FEWFIT_CACHE", str(files[0]))
    assert np.array_equal(decoded_array(files, SMALL), [decode(file, SMALL) for file in files])


def test_an_unreadable_image_is_named_and_leaves_no_entry(files):
    files[3].write_bytes(b"not a picture")
    with pytest.raises(InputError, match=r"3\.png"):
        decoded_array(files, SMALL)
    assert entries() == []
