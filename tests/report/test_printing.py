"""Both reports in a real browser: on A4 and on a phone, with long names in three scripts."""

import re
import shutil
import subprocess
import sys
import unicodedata
from dataclasses import replace

import numpy as np
import pytest

from fewfit.evaluation.calibration import softmax
from fewfit.evaluation.held_out import Evaluation
from fewfit.inputs.imageset import Skipped
from fewfit.report.comparison.page import render
from fewfit.report.comparison.rows import Comparison, DatasetResults, Row
from fewfit.report.model import evaluation_report
from fewfit.report.model_findings import find
from fewfit.report.notebook import notebook_html

playwright = pytest.importorskip("playwright.sync_api")
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
needs_browser = pytest.mark.skipif(
    not (CHROMIUM and shutil.which("pdftotext")), reason="needs chromium and pdftotext on PATH"
)

QUIET = "--disable-gpu --disable-quic --disable-background-networking --disable-component-update"
# Names differ only at their ends, where cutting would lose the difference.
STEMS = (
    "ステンレスねじのあたまにあるちいさなひっかききずとさびのうたがい",
    "خدش صغير في رأس مسمار من حديد مقاوم للصدف نوع ",
    "Stainless steel screw with a small scratch on its head, kind ",
)
NAMES = tuple(f"{STEMS[number % 3]}{700 + number}" for number in range(100))
SKIPPED = tuple(Skipped(f"broken-{number}.jpg", "not an image") for number in range(30))
OUTSIDE = """selector => [...document.querySelectorAll(selector)].filter(each => {
    const box = each.getBoundingClientRect();
    return box.left < 0 || box.right > document.documentElement.clientWidth + 1;
}).length"""


@pytest.fixture(scope="module")
def page():
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=CHROMIUM, args=QUIET.split())
        yield browser.new_page()
        browser.close()


@pytest.fixture(scope="module")
def evaluation(photo, tmp_path_factory):
    folder, labels = tmp_path_factory.mktemp("photos"), np.arange(300) % 100
    paths = [folder / NAMES[label] / f"{1000 + row}.png" for row, label in enumerate(labels)]
    for row, path in enumerate(paths):
        path.parent.mkdir(exist_ok=True)
        photo(row, (16, 12)).save(path)
    answers = np.where(np.arange(300) < 36, labels + 1, labels)
    probabilities = softmax(12 * np.eye(100, dtype=np.float32)[answers])
    arrays = labels, probabilities, np.arange(300)
    return Evaluation("test", NAMES, *arrays, tuple(paths), ("",) * 300, SKIPPED)


@pytest.fixture(scope="module")
def model_report(tiny_model, evaluation):
    return evaluation_report(replace(tiny_model, names=NAMES), evaluation, NAMES[1])


@pytest.fixture(scope="module")
def comparison_report():
    costs = {"parameters": 21_600_000, "trainable_parameters": 8_910_000, "learning_rate": 0.0003}
    rows = [
        Row(
            name,
            *(0.9 - 0.03 * n + spread for spread in (0, -0.06, 0.05)),
            **costs,
            density=1e-7 / (n + 1),
            train_seconds=12.5 * 2**n,
            size_mb=20.0 * (n + 1) ** 2,
            latency_ms=5.0 * (6 - n) ** 2,
            peak_memory_mb=4321 + n,
            tune="full",
            epochs=10,
            validation_accuracy=0.88,
            within_limits=n > 0,
            tied=n < 3,
            pareto=True,
            recommended=n == 1,
            licence="apache-2.0",
            hits=(np.ones(3),),
        )
        for n, name in enumerate(NAMES[:6])
    ]
    data = DatasetResults(NAMES[7], "photos", 300, 100, SKIPPED)
    return render(
        Comparison({NAMES[7]: rows}, "It led.", (data,), "finetune", None, 150, None, "2 cores")
    )


def printed(page, html, path):
    """The text on paper, with no spaces. Nothing may stick out of the page and so shrink it."""
    page.set_content(html)
    page.set_viewport_size({"width": 703, "height": 1000})  # A4 less the margins
    page.emulate_media(media="print")
    assert page.evaluate(OUTSIDE, "td, th, figure") == 0
    page.pdf(path=path, format="A4")
    text = subprocess.run(["pdftotext", "-raw", path, "-"], capture_output=True, check=True).stdout
    return re.sub(r"[\s\u202a-\u202e]", "", unicodedata.normalize("NFKC", text.decode()))


def is_whole_in(name, text):
    """A PDF holds right-to-left words in the order in which they are drawn."""
    return all(word in text or word[::-1] in text for word in name.split())


@needs_browser
def test_a_models_report_loses_nothing_on_paper(page, model_report, evaluation, tmp_path):
    text = printed(page, model_report, tmp_path / "model.pdf")
    by_class, _, rest = text.partition("Mistakes")
    assert [name for name in NAMES if not is_whole_in(name, by_class)] == []
    assert "ClassRightRecall95%intervalPrecisionF1AUROC" in by_class
    assert "".join(map(str, range(1, 25))) in rest
    pictures, _, matrix = rest.partition("Whatistakenforwhat")
    assert all(is_whole_in(name, matrix) for name in find(evaluation).matrix.names)
    mistakes, _, suspects = pictures.partition("Labelstocheck")
    assert len(evaluation.suspects()) == len(evaluation.mistakes()) == 36
    assert all(f"{1000 + row}.png" in part for row in range(36) for part in (mistakes, suspects))
    assert all(each.path in text for each in SKIPPED)


@needs_browser
def test_a_comparison_loses_nothing_on_paper(page, comparison_report, tmp_path):
    text = printed(page, comparison_report, tmp_path / "comparison.pdf")
    figures = text.partition("Allfigures")[2].partition("Thenetworks")[0]
    heads = "Validation Test interval Size Latency Training Rate Parameters Trainable Peak"
    assert all(word in figures for word in [*heads.split(), "recommended", "overlimit", "4,326"])
    assert all(is_whole_in(name, figures) for name in NAMES[:6])
    assert all(each.path in text for each in SKIPPED)


@needs_browser
def test_on_a_phone_names_and_marks_are_on_screen(page, model_report, comparison_report):
    page.set_viewport_size({"width": 390, "height": 800})
    page.emulate_media(media="screen")
    for html in (model_report, comparison_report):
        page.set_content(html)
        assert page.evaluate(OUTSIDE, "section, .mark, figure, .classes td") == 0


@needs_browser
def test_an_arabic_folder_stands_left_of_its_file(page, model_report):
    page.set_viewport_size({"width": 1200, "height": 800})
    page.set_content(model_report)
    folder, file = page.locator("#mistakes small", has_text="/1001.png").evaluate(
        """small => {
            small.style.width = "2000px";
            const range = new Range();
            range.setStart(small.lastChild, 0);
            range.setEnd(small.lastChild, 4);
            return [small.firstChild, range].map(each => each.getBoundingClientRect().toJSON());
        }"""
    )
    assert folder["right"] <= file["left"]


def test_a_comparisons_page_needs_neither_matplotlib_nor_torch():
    program = (
        "import sys, fewfit.report.comparison.page;"
        "assert not {'torch', 'matplotlib'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


@needs_browser
def test_in_a_notebook_styles_stay_apart_and_links_stay_inside(page, tiny_model):
    model = replace(tiny_model, record=replace(tiny_model.record, skipped=SKIPPED))
    page.set_content(f"<style>h1 {{ display: none }}</style>{notebook_html(model)}")
    report = page.frame_locator("iframe")
    playwright.expect(report.locator("h1")).to_be_visible()
    assert page.evaluate("getComputedStyle(document.body).margin") == "8px"
    report.get_by_text("30 items were left out").click()
    playwright.expect(report.locator("#skipped h2")).to_be_in_viewport()
