import json
import shutil
import subprocess
import sys

import pytest

import fewfit

playwright = pytest.importorskip("playwright.sync_api")
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs chromium on PATH")

QUIET = "--disable-gpu --disable-quic --disable-background-networking --disable-component-update"
MARKUP = "<img src=x>yellow"
DROP = """([name, bytes]) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
    document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""


@pytest.fixture
def address(saved, unlabelled):
    command = [sys.executable, "-m", "fewfit", "serve", saved, unlabelled, "--port", "0", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        try:
            yield json.loads(server.stdout.readline())["url"]
        finally:
            server.terminate()


@pytest.fixture
def page():
    playwright.expect.set_options(timeout=30_000)
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=CHROMIUM, args=QUIET.split())
        yield browser.new_page()
        browser.close()


def test_drop_correct_add_a_class_refit_and_save(address, page, saved, make_photos, tmp_path):
    expect, requests, faults = playwright.expect, [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: faults.append(error))
    page.goto(address)
    expect(page.locator("#listed .card")).to_have_count(12)

    make_photos(tmp_path, count=1, seed=9, colours={"other": (230, 220, 40)})
    picture = tmp_path / "other" / "9-0.png"
    page.evaluate(DROP, ["<script>.png", list(picture.read_bytes())])
    dropped = page.locator("#dropped .card")
    expect(dropped.locator(".name")).to_have_text("<script>.png")
    assert dropped.locator(".label").text_content() in ("blue", "green", "red")

    page.keyboard.press("n")
    page.keyboard.type(f"{MARKUP}\n")
    expect(page.locator("#classes .chip").last).to_have_text(f"4{MARKUP}")
    page.get_by_role("button", name="All images").click()
    expect(page.locator("#more")).to_have_text("Show more")
    page.locator("#more").click()
    page.locator("#listed .card", has_text="yellow/7-0.png").locator("select").select_option(MARKUP)
    page.locator("#listed .card", has_text="yellow/7-1.png").locator(".photo").click()
    page.keyboard.press("4")
    expect(page.locator("#listed .given")).to_have_count(2)

    page.get_by_role("button", name="Refit", exact=True).click()
    expect(dropped.locator(".label")).to_have_text(MARKUP)
    dropped.get_by_role("button", name="Agree").click()
    expect(page.locator("#pending")).to_have_text("3 unsaved labels")
    page.keyboard.press("Control+s")
    expect(page.locator("#message")).to_have_text("Saved.")

    model = fewfit.load(saved)
    assert model.predict(picture) == [MARKUP] and len(model.training_set) == 18
    assert not faults and not page.locator("img[src=x]").count()
    assert all(url.startswith((address, "data:")) for url in requests)
