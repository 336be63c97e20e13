import json
import os
import shutil
import subprocess
import sys
from contextlib import ExitStack

import pytest

import fewfit

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs chromium on PATH")

QUIET = "--disable-gpu --disable-quic --disable-background-networking --disable-component-update"
MARKUP = "<img src=x>yellow"
KEYS = {"red": "1", "green": "2", "blue": "3"}
GIVEN, GUESSED = ".card[data-kind=given][data-stored=true]", ".card[data-kind=guess]"
# The command itself, with a small network in place of the one that it would download.
PROGRAM = """
import sys
from pathlib import Path
from fewfit.cli import main
from fewfit.features.encoder import Encoder
from fewfit.fitting import efforts
encoder = Encoder.read(Path(sys.argv[1]))
efforts.prepare_encoder = lambda *_, **__: encoder
if "--classes" in sys.argv:
    import naming, pytest
    naming.understand_colours(pytest.MonkeyPatch(), encoder)
main(["serve", *sys.argv[2:], "--json"])
"""


class Server:
    def __init__(self, stack, *arguments):
        self._stack, self._arguments, self._port = stack, arguments, "0"
        self.start()

    def start(self):
        command = [sys.executable, "-c", PROGRAM, *self._arguments, "--port", self._port]
        self._process = self._stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE))
        self._stack.callback(self._process.kill)
        self.url = json.loads(self._process.stdout.readline())["url"]
        self._port = self.url.rpartition(":")[2]

    def kill(self):
        self._process.kill()
        self._process.wait()


@pytest.fixture
def serve(tiny_encoder, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(sys.path))  # for `naming`
    tiny_encoder.write(tmp_path / "encoder")
    with ExitStack() as stack:
        yield lambda *arguments: Server(stack, tmp_path / "encoder", *arguments)


@pytest.fixture
def heap(make_photos, tmp_path):
    return make_photos(tmp_path / "heap", count=12, seed=3)


@pytest.fixture
def from_nothing(serve, heap, tmp_path):
    return serve(heap, "--effort", "fast", "-o", tmp_path / "model", "--sorted", tmp_path / "out")


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=30_000)
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=CHROMIUM, args=QUIET.split())
        yield browser
        browser.close()


@pytest.fixture
def page(browser):
    faults, requests = [], []
    with browser.new_context() as context:
        context.on("weberror", lambda error: faults.append(error.error))
        context.on("request", lambda request: requests.append(request.url))
        yield context.new_page()
    assert not faults
    assert all(url.startswith(("http://127.0.0.1:", "data:", "blob:")) for url in requests)


def colour_of(card):
    return card.locator(".name").text_content().split("/")[0]


def labels_on(page):
    images = page.request.get(f"{page.url.split('#')[0]}images?view=labelled&count=100").json()
    return {image["name"]: image["details"]["given"] for image in images["images"]}


def check_sorted(page, heap, out, labelled):
    expect(page.locator("#outputs-note")).to_contain_text(f"{labelled} by your label")
    assert all(name.startswith(given) for name, given in labels_on(page).items())
    for path in heap.glob("*/*.png"):
        assert (out / path.relative_to(heap)).read_bytes() == path.read_bytes()


def test_by_keyboard_alone_through_a_reload_and_a_killed_server(from_nothing, page, heap, tmp_path):
    def give(count):
        for _ in range(count):
            page.keyboard.press(KEYS[colour_of(page.locator(".card:focus"))])

    page.goto(from_nothing.url)
    expect(page.locator(".card:focus")).to_have_count(1)
    page.keyboard.press("n")
    page.keyboard.type("red\ngreen\nblue\n")
    expect(page.locator("#classes li")).to_have_count(3)
    page.keyboard.press("Escape")
    give(5)
    expect(page.locator(GIVEN)).to_have_count(5)
    names = page.locator(".card .name").all_text_contents()
    page.reload()
    expect(page.locator(GIVEN)).to_have_count(5)
    assert page.locator(".card .name").all_text_contents() == names

    from_nothing.kill()
    give(4)
    expect(page.locator("#fault")).to_contain_text("holds 4 answers")
    expect(page.locator(GIVEN)).to_have_count(5)
    from_nothing.start()
    expect(page.locator(GIVEN)).to_have_count(9)

    from_nothing.kill()  # and this time the page is closed too
    give(3)
    page.goto("about:blank")
    from_nothing.start()
    page.goto(from_nothing.url)
    expect(page.locator(GIVEN)).to_have_count(12)

    page.keyboard.press("m")
    expect(page.locator(GUESSED)).to_have_count(12)
    page.keyboard.press("a")
    expect(page.locator("#accuracy")).to_contain_text("of this folder is right")
    page.keyboard.press("f")
    page.keyboard.press("Enter")
    check_sorted(page, heap, tmp_path / "out", 24)


def test_by_mouse_from_groups_through_a_reload_and_a_killed_server(
    from_nothing, page, heap, tmp_path
):
    page.goto(from_nothing.url)
    page.get_by_role("button", name="Groups").click()
    for colour in KEYS:
        group = page.locator(".group", has_text=f"{colour}/").first
        group.get_by_role("button", name="Label these").click()
        page.locator("#pick").fill(colour)
        page.get_by_role("option", name="New class").click()
        expect(group.locator(GIVEN)).to_have_count(group.locator(".card").count())
    count = page.locator(GIVEN).count()
    from_nothing.kill()
    from_nothing.start()
    page.reload()
    expect(page.locator("#progress")).to_contain_text(f"36 photos · {count} labelled")

    page.get_by_role("button", name="Label next").click()
    expect(page.locator(GUESSED)).to_have_count(12)
    page.locator(".card .skip").first.dblclick()
    page.locator(".card .agree").nth(1).dblclick()
    page.locator(".card .zoom").nth(2).click()
    page.locator("#viewer").get_by_role("button", name="Agree").click()
    page.locator("#viewer .close").click()
    page.get_by_role("button", name="Accept 9 guesses").click()
    page.get_by_role("button", name="Finish").click()
    page.get_by_role("button", name="Write sorted folders").click()
    check_sorted(page, heap, tmp_path / "out", count + 11)
    page.get_by_role("button", name="Save the model").click()
    expect(page.locator("#outputs-note")).to_contain_text("Saved")
    assert len(fewfit.load(tmp_path / "model").training_set) == count + 11
    for button, name in (("the table", "labels.csv"), ("sorted folders", "sorted.zip")):
        with page.expect_download() as download:
            page.get_by_role("button", name=f"Download {button}").click()
        assert download.value.suggested_filename == name and not download.value.failure()


def test_no_key_or_click_changes_a_label_that_was_not_meant(serve, saved, unlabelled, page):
    page.goto(serve(saved, unlabelled).url)
    expect(page.locator(GUESSED)).to_have_count(12)
    first, press = page.locator(".card").first, page.keyboard.press
    name = first.locator(".name").text_content()
    press("l")
    press("Enter")  # nothing is typed yet
    page.keyboard.type("gre\n")
    expect(page.locator(GIVEN)).to_have_count(1)
    for key in ("ArrowLeft", "Enter", "ArrowRight", "r", "3", "Backspace"):
        press(key)
    expect(page.locator("#message")).to_contain_text("Undone")
    assert labels_on(page) == {name: "green"}

    other = page.context.new_page()
    other.goto(f"{page.url.split('#')[0]}#tab=browse&status=labelled")
    other.get_by_role("button", name="Change").click()
    other.locator("#options").get_by_text("blue").click()
    expect(other.locator(f"{GIVEN} .label")).to_have_text("blue")
    page.evaluate("onfocus = null")  # as if this tab had not heard of it
    first.get_by_role("button", name="Remove").click()
    expect(page.locator("#message")).to_contain_text("elsewhere")
    expect(first.locator(".label")).to_have_text("blue")

    page.get_by_role("button", name="Edit blue").click()
    page.get_by_role("button", name="Remove it and its 6 labels").click()
    expect(page.locator(GIVEN)).to_have_count(0)
    page.get_by_role("button", name="Undo").click()
    expect(page.locator(f"{GIVEN} .label")).to_have_text("blue")
    page.get_by_role("button", name="Edit blue").click()
    expect(page.locator("#renamed")).to_be_focused()
    page.keyboard.type("Blue\n")
    expect(page.locator(f"{GIVEN} .label")).to_have_text("Blue")


def test_a_dropped_photo_is_labelled_and_saved_though_its_file_moves(
    serve, saved, unlabelled, page
):
    page.goto(serve(saved).url)
    picture = (unlabelled / "yellow" / "7-0.png").rename(unlabelled / "<b>.png")
    page.locator("#files").set_input_files(picture)
    expect(page.locator(f"{GUESSED} .name")).to_have_text("<b>.png")
    picture = picture.rename(unlabelled / "moved.png")
    page.keyboard.press("l")
    page.keyboard.type(f"{MARKUP}\n")
    expect(page.locator(f"{GIVEN} .label")).to_have_text(MARKUP)
    page.keyboard.press("Control+s")
    expect(page.locator("#outputs-note")).to_contain_text("Saved")
    assert fewfit.load(saved).predict(picture) == [MARKUP]
    assert not page.locator("img[src=x]").count()


def test_a_slow_save_does_not_leave_labels_called_unsaved(page, from_nothing):
    page.goto(from_nothing.url)
    for number, name in enumerate(["one", "other"], 1):
        page.locator("#photos .card .other").nth(number).click()
        page.fill("#pick", name)
        page.keyboard.press("Enter")
        expect(page.locator(GIVEN)).to_have_count(number)
    held = []
    page.route("**/save", lambda route: held.append(route))
    page.keyboard.press("Control+s")
    for _ in range(2):  # the second poll began after the save
        page.wait_for_event("requestfinished", lambda request: request.url.endswith("/state"))
    page.route("**/state", lambda _: None)
    held[0].continue_()
    expect(page.locator("#outputs-note")).to_contain_text("Saved", timeout=60_000)
    expect(page.locator("#about-save")).not_to_contain_text("not saved")


def test_keys_spare_photos_that_were_not_seen_and_clicks_do_not_scroll(serve, saved, heap, page):
    page.set_viewport_size({"width": 390, "height": 700})
    page.goto(serve(saved, heap).url)
    expect(page.locator(GUESSED)).to_have_count(12)
    page.evaluate("performance.now = () => 0")  # so the screen has only just come
    page.keyboard.press("m")
    last = page.locator(".card .agree").last
    last.scroll_into_view_if_needed()
    scrolled = page.evaluate("scrollY")
    last.click()
    expect(page.locator(GIVEN)).to_have_count(1)
    assert page.evaluate("scrollY") == scrolled > 700
    page.keyboard.press("1")
    expect(page.locator("#message")).to_contain_text("out of sight")
    expect(page.locator(".card:focus")).to_be_in_viewport()
    expect(page.locator(GUESSED)).to_have_count(11)

    page.route("**/images?*", lambda _: None)  # a slow list
    page.keyboard.type("/zebra and fox")
    expect(page.locator("#words")).to_have_value("zebra and fox")
    assert len(labels_on(page)) == 1


def test_an_undo_or_a_save_does_not_wait_for_a_stopped_server(serve, saved, unlabelled, page):
    server = serve(saved, unlabelled)
    page.goto(server.url)
    expect(page.locator(".card:focus")).to_have_count(1)
    server.kill()
    page.keyboard.type("11")
    expect(page.locator("#fault")).to_contain_text("holds 2 answers")
    page.keyboard.press("Backspace")
    expect(page.locator("#message")).to_contain_text("not done")
    page.keyboard.press("Control+s")
    expect(page.locator("#outputs-note")).to_contain_text("not done")
    server.start()
    expect(page.locator(GIVEN)).to_have_count(2)
    assert len(labels_on(page)) == 2
    expect(page.locator("#progress")).to_contain_text("18 photos · 2 labelled")  # not the model's


def test_the_first_guesses_follow_the_classes_as_they_are_named(serve, heap, page):
    page.goto(serve(heap, "--classes", "red,green").url)
    expect(page.locator(GUESSED)).to_have_count(12)
    page.keyboard.type("nblue\n")
    blue = page.locator(".card", has_text="blue/").locator(".label")
    expect(blue).to_have_text(["blue"] * max(1, blue.count()))
