import io

import numpy as np
import pytest
import tifffile
from PIL import Image

from fewfit.errors import InputError, UnreadableImageError
from fewfit.images import limits
from fewfit.images.decode import decode, thumbnail, upright_size
from fewfit.images.preprocessing import Preprocessing, Scale
from fewfit.images.scaling import check_same_scale, learn_scale

SMALL = Preprocessing(size=32)
RAMP = np.linspace(0, 1, 1024).reshape(32, 32)


def tiff(array, **options):
    tifffile.imwrite(file := io.BytesIO(), array, **options)
    return file.getvalue()


def stack(count, dtype=np.uint16, seed=0):
    """[bands, 32, 32], each band with a range of its own."""
    gains = np.arange(1, count + 1)[:, None, None] * (10 if dtype == np.uint8 else 1000)
    return (np.random.default_rng(seed).random((count, 32, 32)) * gains).astype(dtype)


def fitted(*sources, labels=None):
    return SMALL.with_scale(learn_scale(sources, labels))


GREY = {"photometric": "minisblack"}
WRITERS = {
    "planes": lambda a: tiff(a, planarconfig="separate", compression="zlib", **GREY),
    "interleaved": lambda a: tiff(a.transpose(1, 2, 0), planarconfig="contig", **GREY),
    "tiled": lambda a: tiff(a, planarconfig="separate", tile=(16, 16), byteorder=">", **GREY),
    "imagej": lambda a: tiff(a, imagej=True, metadata={"axes": "CYX"}),
    "ome": lambda a: tiff(a, ome=True, metadata={"axes": "CYX"}, **GREY),
    "bare, bands first": tiff,
    "bare, bands last": lambda a: tiff(a.transpose(1, 2, 0)),
}


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("write", WRITERS.values(), ids=WRITERS)
@pytest.mark.parametrize(("count", "dtype"), [(2, np.uint16), (4, np.uint8), (7, np.float32)])
def test_every_band_counts_however_the_stack_was_written(write, count, dtype):
    array = stack(count, dtype)
    preprocessing = fitted(write(array))
    pixels = decode(write(array), preprocessing)
    assert len(preprocessing.bands) == count
    assert (pixels == decode(WRITERS["planes"](array), preprocessing)).all()
    assert (pixels == decode(array.transpose(1, 2, 0), preprocessing)).all()
    assert thumbnail(write(array), 16).size == (16, 16)
    assert upright_size(write(array[:, :20])) == (32, 20)
    for band in range(count):
        changed = array.copy()
        changed[band] = changed[band, ::-1]
        assert (decode(write(changed), preprocessing) != pixels).mean() > 0.2


def test_the_rule_is_saved_and_its_absence_changes_no_fingerprint():
    preprocessing = fitted(WRITERS["imagej"](stack(5)))
    assert Preprocessing.model_validate_json(preprocessing.model_dump_json()) == preprocessing
    assert np.sum([band.colour for band in preprocessing.bands], 0).tolist() == [1, 1, 1]
    assert Preprocessing().fingerprint() == "639078b49d6eac17"  # as in 0.2.0


def test_a_model_without_a_rule_reads_the_first_page_as_it_always_did():
    array, ranged = stack(2), Preprocessing(size=32, value_range=(0, 1000))
    assert (decode(WRITERS["imagej"](array), ranged) == decode(array[0], ranged)).all()


def test_depth_is_projected_and_the_first_time_is_taken():
    array = stack(12).reshape(2, 3, 2, 32, 32)
    data = tiff(array, imagej=True, metadata={"axes": "TZCYX"})
    flat = WRITERS["imagej"](array[0].max(0))
    assert (decode(data, fitted(data)) == decode(flat, fitted(flat))).all()


def test_another_number_of_bands_is_unreadable_and_a_stray_stack_sets_no_rule(photo):
    five, six = (WRITERS["planes"](stack(count)) for count in (5, 6))
    with pytest.raises(UnreadableImageError, match="number 6, and the model takes 5"):
        decode(six, fitted(five, five[:], WRITERS["ome"](stack(5)), six))
    with pytest.raises(InputError, match="stacks of 5, 6 bands"):
        fitted(five, six)
    assert not fitted(photo(0), photo(1), five).bands
    with pytest.raises(UnreadableImageError, match="number 5"):
        decode(WRITERS["interleaved"](stack(5)), SMALL)


def test_true_alpha_is_no_band(photo, encode):
    cut_out = photo().convert("RGBA")
    cut_out.paste((0, 0, 0, 0), (0, 0, 70, 64))
    assert learn_scale([encode(cut_out, "TIFF")]) == Scale()


@pytest.mark.parametrize("planes", ["contig", "separate"])
@pytest.mark.parametrize("dtype", ["<f2", ">f4", "<f8", "<u2", "<i2"])
def test_colour_of_any_depth_is_its_picture(photo, dtype, planes):
    picture = np.asarray(photo(size=(32, 32)))
    white = 1 if "f" in dtype else 30_000
    array = (picture / 255 * white).astype(dtype)
    array = array.transpose(2, 0, 1) if planes == "separate" else array
    data = tiff(array, photometric="rgb", planarconfig=planes, compression="zlib")
    ranged = Preprocessing(size=32, value_range=(0, white))
    assert np.abs(decode(data, ranged).astype(int) - picture).max() <= 1


@pytest.mark.parametrize("order", "<>")
def test_packed_floats_in_either_byte_order(order):
    data = tiff(RAMP.astype(np.float32), byteorder=order, compression="zlib")
    assert (decode(data, SMALL) == decode(RAMP, SMALL)).all()


@pytest.mark.parametrize("write", WRITERS.values(), ids=WRITERS)
def test_a_stack_that_is_cut_short_is_unreadable(write):
    data = write(stack(5))
    with pytest.raises(UnreadableImageError):
        decode(data[: len(data) * 2 // 3], fitted(data))


def test_a_compression_that_needs_the_extra_names_it(monkeypatch):
    def lacking(*_, **__):
        raise ValueError("<COMPRESSION.LZW: 5> requires the 'imagecodecs' package")

    monkeypatch.setattr(tifffile.TiffPageSeries, "asarray", lacking)
    monkeypatch.setattr("fewfit.images.tiff.installed", lambda _: False)
    with pytest.raises(InputError, match=r"fewfit\[tiff\]"):
        fitted(WRITERS["planes"](stack(5)))


def test_too_many_values_are_refused_from_the_header(monkeypatch, encode):
    data = WRITERS["planes"](stack(5))
    preprocessing = fitted(data)
    monkeypatch.setattr(limits, "MAX_VALUE_BYTES", 2000)
    for source in (data, encode(Image.fromarray(stack(1)[0]))):
        with pytest.raises(UnreadableImageError, match="over the limit"):
            decode(source, preprocessing)
    with pytest.raises(InputError, match="stacks that cannot be read"):
        fitted(data)


@pytest.mark.parametrize(
    ("dtype", "fill", "is_declared"),
    [
        ("f4", -9999, False),
        ("f4", -3.4028235e38, False),
        ("f4", 9.96921e36, False),
        ("i2", -32768, False),
        ("u2", 65535, False),
        ("u2", 4000, True),
        ("f4", -99.9, True),
    ],
)
def test_a_no_data_value_does_not_set_the_range(dtype, fill, is_declared):
    array = (300 + 400 * RAMP).astype(dtype)
    array[:, 4:28] = fill
    data = tiff(array, extratags=[(42113, "s", 0, str(fill))] * is_declared)
    assert fitted(data).value_range == (300, 700)
    assert decode(data, fitted(data))[:, 0].std() > 60


def test_a_stray_file_does_not_set_the_range_but_a_bright_class_does():
    images = [(RAMP * 4000).astype(np.uint16) for _ in range(20)]
    images += [(RAMP * 64_000).astype(np.uint16) for _ in range(2)]
    assert fitted(*images, labels="ab" * 11).value_range == (0, 4000)
    assert fitted(*images, labels="a" * 20 + "bb").value_range == (0, 65535)
    with pytest.raises(UnreadableImageError, match="outside the range"):
        decode(images[-1], fitted(*images))
    assert np.asarray(thumbnail(images[-1], 32, (0, 4000))).std() > 60


@pytest.mark.parametrize(("old", "new", "fate"), [(4095, 65535, "clipped"), (65535, 4095, "black")])
def test_new_images_at_another_scale_are_refused(old, new, fate, photo):
    def images(white):
        return [(RAMP * white).astype(np.uint16) for _ in range(3)]

    scale = learn_scale(images(old))
    check_same_scale(scale, [*images(old * 0.8), photo()])
    with pytest.raises(InputError, match=fate):
        check_same_scale(scale, images(new))
