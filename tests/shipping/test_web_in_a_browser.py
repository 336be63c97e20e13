import base64
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest
from lineups import COLOURS, blends, use_tiny_networks
from PIL import ExifTags, Image, ImageCms, ImageDraw, PngImagePlugin

import fewfit
from fewfit.images.decode import decode
from fewfit.images.preprocessing import Preprocessing

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
RUNTIME = Path(__file__).parents[2] / ".venv/web/onnxruntime"
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs chromium on PATH")
needs_runtime = pytest.mark.skipif(
    not RUNTIME.exists(), reason="needs onnxruntime-web: see .ci/run"
)

QUIET = "--disable-gpu --disable-quic --disable-background-networking --disable-component-update"
MARKUP = "<img src=x>赤"
BLOB = "new Blob([Uint8Array.from(atob(file), (each) => each.charCodeAt())])"
DECODE = f"""async ([file, how]) => (await import("./decode.js")).decode({BLOB}, how)
    .then((pixels) => pixels.join(), (error) => error.message)"""
DROP = f"""(file) => {{
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([{BLOB}], "<i>dropped"));
    dispatchEvent(new DragEvent("drop", {{ dataTransfer }}));
}}"""
LABEL = f"""async (files) => {{
    const model = await (await import("./fewfit.js")).load();
    return Promise.all(files.map((file) => model.label({BLOB})));
}}"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A folder, and the address at which it is served."""
    folder = tmp_path_factory.mktemp("site")
    handler = partial(SimpleHTTPRequestHandler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield folder, f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture(scope="module")
def page():
    expect.set_options(timeout=30_000)
    faults, requests = [], []
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=CHROMIUM, args=QUIET.split())
        context = browser.new_context()
        context.on("weberror", lambda error: faults.append(error.error))
        context.on("request", lambda request: requests.append(request.url))
        yield context.new_page()
        browser.close()
    assert not faults
    assert all(url.startswith(("http://127.0.0.1:", "data:", "blob:", "file:")) for url in requests)


@pytest.fixture(scope="module")
def publish(site):
    def write(model, name, *, installed=True, **options):
        fewfit.export(model, site[0] / name, web=True, **options)
        if installed:
            (site[0] / name / "onnxruntime").symlink_to(RUNTIME)
        return f"{site[1]}/{name}/"

    return write


@pytest.fixture(scope="module")
def bare(publish, tiny_model):
    return publish(tiny_model, "bare", installed=False)


@pytest.fixture
def decoded(page, bare):
    if page.url != bare:
        page.goto(bare)

    def run(data, size=64, interpolation="bicubic"):
        how = {"size": size, "interpolation": interpolation}
        return page.evaluate(DECODE, [base64.b64encode(data).decode(), how])

    return run


@pytest.fixture
def gap(decoded):
    """How far each of the browser's values lies from fewfit's."""

    def measure(data, **how):
        ours = decode(data, Preprocessing(**{"size": 64, **how}))
        return np.abs(np.array(decoded(data, **how).split(","), int) - ours.ravel())

    return measure


def noise(width, height, channels=3):
    values = np.random.default_rng(0).integers(0, 256, (height, width, channels), np.uint8)
    return Image.fromarray(values)


def turned(orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    return exif


@pytest.mark.parametrize("interpolation", ["bicubic", "bilinear", "lanczos"])
def test_it_resizes_to_the_same_bytes(gap, encode, interpolation):
    for size in [(301, 177), (64, 64), (20, 90), (1, 1)]:
        assert not gap(encode(noise(*size)), interpolation=interpolation).any()


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
def test_it_turns_every_orientation_upright(gap, encode, kind):
    for orientation in range(10):
        assert not gap(encode(noise(90, 70), kind, exif=turned(orientation))).any()


def test_it_reads_an_orientation_from_xmp_and_survives_damaged_exif(gap, encode):
    assert not gap(encode(noise(90, 70), "JPEG", xmp=b'<x tiff:Orientation="6"/>')).any()
    assert not gap(encode(noise(90, 70), "JPEG", exif=b"Exif\0\0nonsense")).any()


def test_a_large_photo_is_reduced_as_fewfit_reduces_it(gap, encode, photo, page):
    for orientation in (1, 6, 3):
        assert gap(encode(noise(515, 601), exif=turned(orientation))).max() <= 1
    phones = encode(photo(size=(2301, 2053), cells=90), "JPEG", exif=turned(6))
    assert not gap(phones).any()
    page.evaluate("delete window.ImageDecoder")  # as in a browser that cannot reduce a JPEG
    assert 0 < gap(phones).mean() < 0.5
    page.reload()


@pytest.mark.parametrize("inks", [["black"], ["white"], ["white", "black"]])
def test_what_is_clear_gets_fewfits_backdrop(gap, encode, inks):
    image = Image.new("RGBA", (150, 100), (255, 0, 255, 0))
    for number, ink in enumerate(inks):
        ImageDraw.Draw(image).ellipse((10 + 70 * number, 20, 70 + 70 * number, 80), ink)
    assert gap(encode(image)).max() <= 1
    assert gap(encode(noise(150, 100, 4))).max() <= 2


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
def test_a_colour_profile_is_applied_after_resizing(gap, encode, kind):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"....").replace(b"bXYZ", b"rXYZ").replace(b"....", b"bXYZ")
    curve = srgb.index(b"para")
    gamma, table = b"\0\0\0\1\1\xcd", b"\0\0\0\3\0\0\x30\0\xff\xff"
    profiles = [srgb, swapped, b"not a profile"]
    for values in (gamma, table):
        tag = b"curv\0\0\0\0" + values
        profiles.append(swapped[:curve] + tag + swapped[curve + len(tag) :])
    for profile in profiles:
        assert gap(encode(noise(150, 100), kind, icc_profile=profile)).mean() < 0.005


def test_a_pngs_gamma_is_ignored(gap, encode, photo):
    linear = PngImagePlugin.PngInfo()
    linear.add(b"gAMA", (100_000).to_bytes(4))
    assert not gap(encode(photo(), pnginfo=linear)).any()


def test_what_it_would_misread_is_unreadable(decoded, encode):
    files = [encode(noise(side, side), kind) for side in (200, 600) for kind in ("JPEG", "PNG")]
    for data in (b"", b"words", *(whole[: len(whole) // 2] for whole in files)):
        assert decoded(data).startswith("damaged")
    assert decoded(encode(Image.new("I;16", (8, 8), 4000))).startswith("16 bits")


@needs_runtime
@pytest.mark.parametrize("int8", [False, True])
def test_three_stages_in_int8_give_the_models_answers(
    page, publish, tiny_transformer, make_photos, encode, tmp_path, monkeypatch, int8
):
    use_tiny_networks(monkeypatch, tiny_transformer)
    model = fewfit.fit(make_photos(tmp_path, 12), device="cpu")
    files = [encode(each) for each in [*blends(21), noise(50, 50)]]
    ours = list(model.stream(files))
    assert len(model.stages) == 3 and len({len(each.features) for each in ours}) > 1
    assert len({each.status for each in ours}) > 1
    page.goto(publish(model, f"stages-{int8}", int8=int8) + "package.json")
    theirs = page.evaluate(LABEL, [base64.b64encode(each).decode() for each in files])
    for own, found in zip(ours, theirs, strict=True):
        assert (found["label"], found["status"]) == (own.label, own.status)
        np.testing.assert_allclose(found["probabilities"], own.probabilities, atol=0.02)


@needs_runtime
def test_the_page_labels_photos_and_names_stay_text(
    page, publish, tiny_encoder, make_photos, tmp_path
):
    photos = make_photos(tmp_path, colours={"blue": COLOURS["blue"], MARKUP: COLOURS["red"]})
    (tmp_path / "notes.jpg").write_text("no picture")
    page.goto(publish(fewfit.fit(photos, backbone=tiny_encoder), "page"))
    names = [f"{MARKUP}/0-0.png", "notes.jpg", "blue/0-0.png"]
    page.set_input_files("#files", [photos / name for name in names])
    expect(page.locator(".label")).to_have_text([MARKUP, "Unreadable", "blue"])
    expect(page.locator("#classes li")).to_have_text([MARKUP, "blue"])
    expect(page.locator("#state")).to_have_text("Labelled 3.")
    assert not page.locator(".help:visible").count()
    expect(page.locator(".card img:visible")).to_have_count(2)  # and no broken icon
    page.evaluate(DROP, base64.b64encode((photos / "blue/0-1.png").read_bytes()).decode())
    expect(page.locator(".card").first).to_contain_text("blue")
    expect(page.locator(".name").first).to_have_text("<i>dropped")


@needs_runtime
def test_a_model_that_is_not_the_bundles_own_is_refused(page, publish, site, tiny_model):
    address, file = publish(tiny_model, "damaged"), site[0] / "damaged/model.onnx"
    data = bytearray(file.read_bytes())
    data[len(data) // 2] ^= 1
    file.write_bytes(data)
    page.goto(address)
    expect(page.locator(".help:visible")).to_contain_text("model.onnx is damaged")


def test_the_page_says_what_it_lacks(page, site, bare):
    page.goto(bare)
    expect(page.locator("#no-runtime")).to_be_visible()
    page.goto((site[0] / "bare/index.html").as_uri())
    expect(page.locator(".help:visible")).to_contain_text("needs a web server")
