import numpy as np
import pytest
from PIL import ImageCms, ImageFile

from fewfit.errors import UnreadableImageError
from fewfit.images.decode import decode
from fewfit.images.preprocessing import Preprocessing

SMALL = Preprocessing(size=32)
KINDS = [{}, {"progressive": True}, {"restart_marker_blocks": 2}, {"optimize": True}]


def trailer(seed):
    return b"\0\0\1\2\x12\0\0\0Panorama" + np.random.default_rng(seed).bytes(5000) + b"SEFT"


@pytest.mark.parametrize("host_pads", [False, True])
@pytest.mark.parametrize("options", KINDS)
def test_a_whole_jpeg_is_read_whatever_follows_its_picture(
    options, host_pads, photo, encode, monkeypatch
):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", host_pads)
    data = encode(photo(cells=40), "JPEG", **options)
    for ending in (b"", bytes(999), b"SEFT" * 9, *map(trailer, range(5))):
        for whole in (data, data[:-2]):
            assert (decode(whole + ending, SMALL) == decode(data, SMALL)).all()


@pytest.mark.parametrize("options", KINDS)
def test_a_jpeg_that_is_cut_short_stays_unreadable(options, photo, encode):
    data = encode(photo(size=(320, 240), cells=60), "JPEG", **options)
    for share in np.linspace(0.1, 0.97, 20):
        for ending in (b"", bytes(len(data)), trailer(1)):
            with pytest.raises(UnreadableImageError):
                decode(data[: int(share * len(data))] + ending, SMALL)


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "TIFF", "WEBP"])
def test_a_large_colour_profile_is_applied(kind, photo, encode):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"####").replace(b"bXYZ", b"rXYZ").replace(b"####", b"bXYZ")
    pixels = decode(encode(photo(), kind, icc_profile=swapped + bytes(3_000_000)), SMALL)
    assert np.abs(pixels.astype(int) - decode(photo(), SMALL)[..., ::-1]).mean() < 4
