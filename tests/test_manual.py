"""The README and the tutorial, followed from top to bottom, with colours in place of materials."""

import csv
import re
import shlex
import time
from pathlib import Path

import pytest
from fastapi.testclient import TestClient
from lineups import use_tiny_networks
from PIL import Image

import fewfit

ROOT = Path(__file__).parents[1]
MATERIALS = {
    "cardboard": (200, 50, 40),
    "glass": (40, 180, 60),
    "metal": (40, 60, 200),
    "paper": (230, 220, 40),
    "plastic": (200, 40, 220),
    "trash": (30, 220, 230),
}
# `.ci/run` does each of these.
SETTING_UP = {"python3 -m venv .venv", "source .venv/bin/activate", "pip install .", "make test"}


@pytest.fixture
def truth(monkeypatch, tiny_encoder, make_photos, tmp_path):
    """Lays out the folders that the reader is told to have, and returns the labels of `new`."""
    use_tiny_networks(monkeypatch, tiny_encoder, MATERIALS)
    monkeypatch.chdir(tmp_path)
    make_photos(Path("photos"), count=10, colours=MATERIALS)
    Path("new").mkdir()
    others, labels = make_photos(Path("others"), count=7, seed=1, colours=MATERIALS), {}
    for number, path in enumerate(sorted(others.glob("*/*")), start=1):
        Image.open(path).save(new := Path("new", f"{number:03}.jpg"))
        labels[new.name] = path.parent.name
    return labels


@pytest.fixture
def follow(cli, monkeypatch):
    """Runs each block of a page. Returns what the commands printed, and the blocks of text."""
    monkeypatch.setattr("uvicorn.Server.run", visit)

    def run(page):
        printed, shown, names = [], [], {}
        text = (ROOT / page).read_text(encoding="utf-8")
        for language, block in re.findall(r"^```(\w*)\n(.*?)^```", text, re.M | re.S):
            if language == "sh":
                for words in commands(block):
                    done = cli(*words, *(["--port", "0"] if words[0] == "serve" else []))
                    assert done.status == 0, f"fewfit {shlex.join(words)}\n{done.err}"
                    printed += done.out.splitlines()
            elif language == "python":
                exec(compile(block, page, "exec"), names)
            elif language == "diff":
                edit_table(block)
            else:
                assert language == "text", f"{page} has a block that nothing runs:\n{block}"
                shown.append(block.splitlines())
        return printed, shown

    return run


def commands(block):
    for line in block.splitlines():
        words = shlex.split(line, comments=True)
        if shlex.join(words) not in SETTING_UP:
            assert words[0] == "fewfit" or words == ["make", "demo"], f"Nothing runs: {line}"
            yield words[1:]


def visit(server, _sockets):
    """In place of serving until Ctrl-C: open the page, and wait for its first photos."""
    with TestClient(server.config.app, base_url="http://127.0.0.1") as client:
        assert client.get("/").status_code == 200
        while client.get("/state").json()["labelling"]["is_busy"]:
            time.sleep(0.02)
        images = client.get("/images", params={"view": "all"}).json()["images"]
        assert images and all(image["label"] in MATERIALS for image in images)


def read_table(path):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def edit_table(diff):
    """Change the same cells of labels.csv, as a spreadsheet would."""
    rows, lines = read_table("labels.csv"), list(csv.reader(line[1:] for line in diff.splitlines()))
    for before, after in zip(lines[::2], lines[1::2], strict=True):
        (row,) = (row for row in rows if Path(row[0]) == Path(before[0]))
        row[:] = [
            now if old == new else new for now, old, new in zip(row, before, after, strict=True)
        ]
    with open("labels.csv", "w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)


def labels_in(table):
    return {Path(path).name: label for path, label, *_ in read_table(table)[1:]}


def folders_in(output):
    return {path.name: path.parent.name for path in Path(output).glob("*/*.jpg")}


def agreement(found, wanted):
    return sum(found[name] == label for name, label in wanted.items()) / len(wanted)


def test_the_readme_fits_labels_sorts_and_exports(follow, truth):
    follow("README.md")
    assert labels_in("labels.csv") == truth
    assert fewfit.load("model.onnx").predict("new") == list(truth.values())
    named = {name: label for name, label in truth.items() if label != "trash"}
    assert agreement(folders_in("sorted"), named) == 1
    assert Path("model.report.html").is_file() and Path("fewfit-demo/labels.csv").is_file()


def test_the_tutorial_works_and_shows_what_is_printed(follow, truth):
    Image.new("RGB", (48, 40), MATERIALS["trash"]).save("photos/paper/paper590.jpg")
    printed, (_folders, of_fit, of_predict) = follow("docs/tutorial.md")

    def wording(lines):
        return {re.sub("|".join([r"\d[\d.]*", *MATERIALS]), "#", line) for line in lines}

    assert wording(of_fit) <= wording(printed)
    assert of_predict[0].split(",") == read_table("labels.csv")[0]
    model = fewfit.load("model")
    assert (len(model.training_set), len(model.unlabelled)) == (61 + 2, len(truth) - 2)
    for found in (labels_in("exported.csv"), folders_in("sorted"), folders_in("sorted-in-python")):
        assert agreement(found, truth) >= 0.95  # the table's edit gave one a wrong label


def test_the_reference_has_every_public_name():
    listed = re.findall(r"^::: fewfit\.(\w+)$", (ROOT / "docs/python.md").read_text("utf-8"), re.M)
    assert sorted(listed) == sorted(fewfit.__all__)


def test_the_sites_menu_has_every_page():
    listed = re.findall(r'"([\w-]+\.md)"', (ROOT / "zensical.toml").read_text("utf-8"))
    assert sorted(listed) == sorted(path.name for path in (ROOT / "docs").glob("*.md"))


@pytest.mark.parametrize("page", ["README.md", "CONTRIBUTING.md", "CHANGELOG.md"])
def test_links_from_outside_the_site_lead_somewhere(page):
    """`make docs` checks those inside it."""
    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", (ROOT / page).read_text("utf-8"))
    assert links
    for file, anchor in links:
        target = ROOT / (file or page)
        assert target.is_file(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]
