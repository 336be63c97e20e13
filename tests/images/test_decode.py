import io
import struct
import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageCms, ImageDraw, ImageFile, ImageOps

from fewfit.errors import UnreadableImageError
from fewfit.images.boxes import Box
from fewfit.images.decode import decode, thumbnail, upright_size
from fewfit.images.preprocessing import Preprocessing
from fewfit.images.scaling import learn_scale
from fewfit.images.sources import content_hash

SMALL = Preprocessing(size=32)
pillow_heif.register_heif_opener()  # for saving


def learn_value_range(sources):
    return learn_scale(sources).value_range


def gap(first, second, preprocessing=SMALL):
    return np.abs(decode(first, preprocessing).astype(int) - decode(second, preprocessing)).mean()


def png_16_bit(values, colour_type):
    def chunk(kind, data):
        return (
            struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        )

    header = struct.pack(">IIBBBBB", values.shape[1], len(values), 16, colour_type, 0, 0, 0)
    rows = zlib.compress(b"".join(b"\0" + row.astype(">u2").tobytes() for row in values))
    return (
        b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", rows) + chunk(b"IEND", b"")
    )


@pytest.mark.parametrize(
    "kind", ["JPEG", "PNG", "WEBP", "AVIF", "TIFF", "BMP", "GIF", "JPEG2000", "PPM", "HEIF"]
)
def test_a_format_is_known_by_content_whatever_the_extension(kind, photo, encode, tmp_path):
    path = tmp_path / "picture.TXT"
    path.write_bytes(encode(photo(), kind))
    assert gap(path, photo()) < 5  # a GIF's palette costs about 4


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_comes_out_upright(kind, orientation, photo, encode):
    stored = photo(size=(48, 32))
    exif = stored.getexif()
    exif[0x0112] = orientation
    data = encode(stored, kind, exif=exif.tobytes())
    upright = np.asarray(ImageOps.exif_transpose(stored))
    assert gap(data, upright) < 7
    assert gap(Image.open(io.BytesIO(data)), upright) < 7
    assert upright_size(data) == upright.shape[1::-1]
    assert gap(Box(data, 2, 4, 20, 24), upright[4:28, 2:22]) < 7
    assert thumbnail(data, 24).size == ((16, 24) if orientation > 4 else (24, 16))


@pytest.mark.parametrize("orientation", [1, 3, 6, 8])
def test_a_large_jpeg_decoded_at_reduced_size_matches_a_full_decode(orientation, photo, encode):
    stored = photo(size=(1101, 1027), cells=40)
    stored.getexif()[0x0112] = orientation
    data = encode(stored, "JPEG", exif=stored.getexif(), quality=95)
    full = ImageOps.exif_transpose(Image.open(io.BytesIO(data))).resize((128, 128))
    assert gap(data, full, Preprocessing(size=128)) < 0.8


@pytest.mark.parametrize("kind", ["GIF", "TIFF", "WEBP", "MPO", "PNG"])
def test_the_first_of_several_frames_is_used(kind, photo, encode):
    assert gap(encode(photo(0), kind, save_all=True, append_images=[photo(1)]), photo(0)) < 5


def test_cmyk_lab_palette_and_one_bit_become_the_colours_they_show(photo, encode):
    assert gap(encode(photo().convert("CMYK"), "JPEG", quality=95), photo()) < 2
    assert gap(encode(photo().convert("LAB"), "TIFF"), photo()) < 2
    assert gap(encode(photo().quantize()), photo().quantize().convert("RGB")) == 0
    assert gap(encode(photo().convert("1")), photo().convert("1").convert("L")) == 0


def test_a_colour_profile_is_applied_and_a_damaged_one_is_ignored(photo, encode):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"####").replace(b"bXYZ", b"rXYZ").replace(b"####", b"bXYZ")
    assert gap(encode(photo(), icc_profile=swapped), np.asarray(photo())[..., ::-1]) < 1
    assert gap(encode(photo(), icc_profile=srgb), photo()) == 0
    assert gap(encode(photo(), icc_profile=b"not a profile"), photo()) == 0


@pytest.mark.parametrize("inks", [["black"], ["white"], ["black", "white"]])
def test_a_drawing_on_transparency_stays_visible(inks, encode):
    drawing = Image.new("RGBA", (32, 32), (*Image.new("RGB", (1, 1), inks[0]).getpixel((0, 0)), 0))
    for number, ink in enumerate(inks):
        ImageDraw.Draw(drawing).rectangle((4, 4 + 12 * number, 28, 12 + 12 * number), ink)
    pixels = decode(encode(drawing), SMALL).astype(int)
    assert all(np.abs(pixels[8 + 12 * n, 16] - pixels[0, 0]).min() > 100 for n in range(len(inks)))


def test_a_narrow_16_bit_set_keeps_its_contrast_and_its_differences_in_brightness(encode):
    ramp = np.linspace(0, 200, 1024).reshape(32, 32).astype(np.uint16)
    dark, light = encode(Image.fromarray(ramp + 291), "TIFF"), encode(Image.fromarray(ramp + 494))
    shared = Preprocessing(size=32, value_range=learn_value_range([dark, light, b"damaged"]))
    assert shared.value_range == (291, 694)
    assert (decode(dark, shared).min(), decode(dark, shared).max()) == (0, 127)
    assert (decode(light, shared).min(), decode(light, shared).max()) == (128, 255)
    assert decode(dark, SMALL).max() == 255


def test_a_hot_pixel_does_not_set_the_range():
    values = np.linspace(300, 700, 4096).reshape(64, 64).astype(np.uint16)
    values[5, 5] = 65535
    assert learn_value_range([values])[1] < 900


@pytest.mark.parametrize(("channels", "colour_type"), [(2, 4), (3, 2), (4, 6)])
def test_16_bit_colour_keeps_its_low_byte(channels, colour_type):
    values = np.random.default_rng(0).integers(291, 695, (32, 32, channels)).astype(np.uint16)
    if channels != 3:
        values[..., -1] = 65535
    data = png_16_bit(values, colour_type)
    assert learn_value_range([data]) == (291, 694)
    assert gap(data, values) == 0
    assert decode(data, SMALL).std() > 60


def test_floats_may_be_negative_or_missing(encode):
    values = np.linspace(-3, 3, 1024, dtype=np.float32).reshape(32, 32)
    values[16, 16] = np.nan
    pixels = decode(encode(Image.fromarray(values), "TIFF"), SMALL)
    assert (pixels[0, 0, 0], pixels[16, 16, 0], pixels[-1, -1, 0]) == (0, 0, 255)


def test_the_value_range_leaves_8_bit_images_alone(photo, encode):
    assert learn_value_range([encode(photo()), photo(), np.asarray(photo()) / 255]) is None
    ranged = decode(photo(), Preprocessing(size=32, value_range=(291, 694)))
    assert (ranged == decode(photo(), SMALL)).all()


@pytest.mark.parametrize("brightness", [1, 0.1])
def test_a_file_its_image_and_its_arrays_give_the_same_pixels(brightness, photo, encode):
    array = (np.asarray(photo()) * brightness).astype(np.uint8)
    forms = [Image.fromarray(array), array, array.transpose(2, 0, 1), array.astype(np.int64)]
    forms += [array / 255, (array / 255).astype(np.float16), array.astype(np.float32)]
    assert [gap(encode(forms[0]), form) for form in forms] == [0] * len(forms)


def test_a_full_range_16_bit_copy_equals_its_8_bit_original(photo):
    assert gap(np.asarray(photo()).astype(np.uint16) * 257, photo()) == 0


def test_a_callers_image_is_left_as_it_was(photo, encode):
    exif = Image.Exif()
    exif[0x0112] = 6
    image = Image.open(io.BytesIO(encode(photo(size=(1100, 1100)), "JPEG", exif=exif)))
    before = dict(image.info)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: decode(image, SMALL).tobytes(), range(4)))
    assert len(set(results)) == 1
    assert (image.size, image.getexif()[0x0112], image.info) == ((1100, 1100), 6, before)


def test_the_whole_picture_counts_unless_a_crop_is_asked_for():
    long = np.zeros((32, 320), np.uint8)
    long[:, :30] = 255
    assert decode(long, SMALL)[:, 0].min() == 255
    assert decode(long, Preprocessing(size=32, crop=0.875)).max() == 0


@pytest.mark.parametrize("host_pads", [False, True])
@pytest.mark.parametrize(
    "kind", ["JPEG", "PNG", "WEBP", "AVIF", "TIFF", "BMP", "GIF", "PPM", "HEIF"]
)
def test_a_truncated_file_is_unreadable(kind, host_pads, photo, encode, monkeypatch):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", host_pads)
    data = encode(photo(cells=40), kind)
    assert gap(data, photo(cells=40)) < 20
    with pytest.raises(UnreadableImageError):
        decode(data[: len(data) * 2 // 3], SMALL)


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        (b"", "empty"),
        (b"<!DOCTYPE html>", "web page"),
        (b"version https://git-lfs", "git lfs pull"),
        (b"%!PS-Adobe-3.0 EPSF-3.0", "supported format"),
        (b"\xff\x0a" + bytes(30), "JPEG XL"),
        (b"\0\0\0\x18ftypheic" + bytes(40), "damaged"),
        (np.zeros((9, 9, 9)), "not one image"),
        (np.zeros((0, 9)), "no pixels"),
        (np.full((9, 9), np.nan), "finite"),
    ],
)
def test_an_unreadable_source_gives_its_reason(source, reason):
    with pytest.raises(UnreadableImageError, match=reason):
        decode(source, SMALL)


def test_the_preview_in_a_raw_file_is_not_taken_for_the_photo(photo, encode):
    with pytest.raises(UnreadableImageError, match="RAW"):
        decode(encode(photo(), "TIFF", tiffinfo={50706: b"\1\4\0\0"}), SMALL)


def test_too_many_pixels_are_refused_from_the_header():
    with pytest.raises(UnreadableImageError, match="300 megapixels"):
        decode(b"P5 20000 20000 255\n", SMALL)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF"])
def test_pillows_own_pixel_limit_neither_applies_nor_changes(kind, photo, encode, monkeypatch):
    data, expected = encode(photo(), kind), np.asarray(photo())
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    assert gap(data, expected) < 4
    assert Image.MAX_IMAGE_PIXELS == 100


def test_the_content_hash_follows_what_is_shown_and_not_the_name(photo, encode, tmp_path):
    (tmp_path / "a.png").write_bytes(encode(photo()))
    assert content_hash(tmp_path / "a.png") == content_hash(encode(photo()))
    turned, recoloured = photo(), photo().quantize()
    turned.getexif()[0x0112] = 3
    recoloured.putpalette(bytes(768))
    array = np.asarray(photo())
    different = [photo(), turned, photo().quantize(), recoloured, array, array.reshape(96, 64, 3)]
    assert len({content_hash(source) for source in different}) == len(different)
    with pytest.raises(UnreadableImageError, match="no such file"):
        content_hash(tmp_path / "gone.png")
