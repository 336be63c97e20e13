import re
import shutil
import subprocess
import sys
from dataclasses import replace
from html import unescape
from html.parser import HTMLParser

import numpy as np
import pytest
from PIL import Image

import fewfit
from fewfit.classifier.classifier import FitRecord
from fewfit.classifier.ridge import fit_head
from fewfit.evaluation.held_out import Evaluation
from fewfit.report.model import evaluation_report, fit_report
from fewfit.report.model_curve import Curve, learning_curve
from fewfit.report.model_findings import closest_training_images, find
from fewfit.report.notebook import notebook_html
from fewfit.report.summary import summarise

SCRIPT = "<script>alert(1)<img src=x>"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.addresses, self.sections, self.text = set(), [], set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        found = dict(attributes)
        self.tags.add(tag)
        self.addresses += [found[key] for key in ("src", "href") if key in found]
        self.sections.add(found.get("id"))

    def handle_data(self, data):
        self.text += data


def page_of(path):
    return Page(path.read_text(encoding="utf-8"))


@pytest.fixture
def flawed(make_photos, tmp_path):
    """Photos with one wrong label and one damaged file."""
    photos = make_photos(tmp_path / "photos", count=8, seed=3)
    (photos / "red" / "3-0.png").rename(photos / "blue" / "really-red.png")
    (photos / "green" / "broken.jpg").write_bytes(b"no image")
    return photos


def test_a_fit_writes_a_self_contained_report_with_every_section(flawed, tiny_encoder, tmp_path):
    model = fewfit.fit(flawed, backbone=tiny_encoder, output=tmp_path / "model")
    page = page_of(tmp_path / "model.report.html")
    wanted = {
        "classes",
        "confusion",
        "mistakes",
        "suspects",
        "curve",
        "input",
        "skipped",
        "network",
    }
    assert wanted <= page.sections
    assert f"Expect about {model.estimate.accuracy:.0%} of new images" in page.text
    assert "blue/really-red.png" in page.text and "broken.jpg" in page.text
    assert tiny_encoder.name in page.text
    assert all(address.startswith(("data:image/", "#")) for address in page.addresses)


def test_a_mistake_stands_beside_other_images_of_both_classes(flawed, tiny_encoder):
    model = fewfit.fit(flawed, backbone=tiny_encoder)
    mistake = find(model.record.validation, closest_training_images(model)).mistakes[0]
    assert (mistake.picture.name, mistake.predicted) == ("blue/really-red.png", "red")
    assert [(name, picture.source.parent.name) for name, picture in mistake.examples] == [
        ("red", "red"),
        ("blue", "blue"),
    ]
    assert mistake.examples[1][1].name != mistake.picture.name


def test_a_file_of_the_users_in_the_reports_place_stops_the_fit(flawed, tiny_encoder, tmp_path):
    (tmp_path / "model.report.html").write_text("<html>mine</html>")
    with pytest.raises(fewfit.InputError, match="not a report that fewfit wrote"):
        fewfit.fit(flawed, backbone=tiny_encoder, output=tmp_path / "model")
    assert (tmp_path / "model.report.html").read_text() == "<html>mine</html>"
    assert not (tmp_path / "model").exists()


def test_images_in_memory_one_a_class_with_markup_for_a_name(tiny_encoder, tmp_path):
    images = [np.full((20, 30, 3), 40, np.uint8), Image.new("RGB", (9, 9), "red")]
    fewfit.fit(images, [SCRIPT, "=1+1"], backbone=tiny_encoder, output=tmp_path / "model")
    page = page_of(tmp_path / "model.report.html")
    assert "The accuracy is not known yet" in page.text
    assert sum(address.startswith("data:") for address in page.addresses) == 4


def test_names_stay_text(flawed, tiny_encoder):
    paths = sorted(flawed.glob("*/*.png"))
    labels = [SCRIPT + path.parent.name for path in paths]
    page = Page(fit_report(fewfit.fit(paths, labels, backbone=tiny_encoder), SCRIPT))
    assert "script" not in page.tags and "x" not in page.addresses
    assert f"{SCRIPT}blue taken for {SCRIPT}red" in page.text


def test_teaching_replaces_the_report_without_the_first_photos(
    flawed, make_photos, tiny_encoder, tmp_path
):
    fewfit.fit(flawed, backbone=tiny_encoder, output=tmp_path / "model")
    shutil.rmtree(flawed)
    more = make_photos(tmp_path / "more", colours={"grey": (128, 128, 128)})
    fewfit.teach(tmp_path / "model", more, output=tmp_path / "model")
    text = page_of(tmp_path / "model.report.html").text
    assert "4 classes" in text and "blue/really-red.png" in text
    assert "keeps no photos" in text and "fewfit teach" in text and "has moved" not in text
    assert f"The images that it was just taught are in {more}" in text


def test_a_notes_commands_are_set_as_code_and_stay_text(flawed, tiny_model):
    notes = (f"Run `fewfit {SCRIPT}` on it`s folder.",)
    html = evaluation_report(
        tiny_model, replace(fewfit.evaluate(tiny_model, flawed), notes=notes), ""
    )
    assert f"Run fewfit {SCRIPT} on it`s folder." in Page(html).text
    assert "Run <code>fewfit &lt;script&gt;" in html


def test_evaluate_reports_on_a_folder(cli, flawed, tiny_model, tmp_path):
    tiny_model.save(tmp_path / "model")
    report = tmp_path / "test.html"
    result = cli("evaluate", tmp_path / "model", flawed, "--report", report, "--json").json
    text = page_of(report).text
    assert f"Right on {result['accuracy']:.0%} of 24 images" in text and "Typical red" in text
    assert f"Tested on images in {flawed}" in text
    assert "has moved" not in text and "more labels help" not in text


def test_every_mistake_is_shown_and_found_on_disk(make_photos, tiny_model, tmp_path):
    swapped = {"blue": (200, 50, 40), "red": (40, 60, 200)}
    for seed, split in enumerate(("monday", "tuesday"), 7):
        make_photos(tmp_path / split, count=6, seed=seed, colours=swapped)
    for file in (tmp_path / "tuesday").glob("*/*"):
        file.rename(file.with_name(file.name.replace("8-", "7-")))
    paths = sorted(tmp_path.glob("*/*/*.png"))
    evaluation = fewfit.evaluate(tiny_model, paths, [path.parent.name for path in paths])
    html = evaluation_report(tiny_model, evaluation, "model")
    mistakes = html[html.index('id="mistakes"') : html.index('id="suspects"')]
    assert f"in {tmp_path}" in Page(html).text
    assert sorted(tmp_path / name for name in re.findall('alt="(.*?)"', mistakes)) == paths
    assert sorted(each["path"] for each in evaluation.summary()["mistakes"]) == list(
        map(str, paths)
    )


def test_a_fit_shows_the_mistakes_of_its_test_set(flawed, make_photos, tiny_encoder, tmp_path):
    model = fewfit.fit(make_photos(tmp_path / "clean"), backbone=tiny_encoder, test=flawed)
    page = Page(fit_report(model, "model"))
    assert "mistakes-test" in page.sections and "photos/blue/really-red.png" in page.text
    assert "almost no mistakes" not in page.text


def test_training_images_get_no_interval(flawed, tiny_model):
    own = replace(fewfit.evaluate(tiny_model, flawed), protocol="training")
    text = Page(evaluation_report(tiny_model, own, "model")).text
    assert "24 images that it learnt from" in text and "true figure" not in text


def test_one_class_alone_gives_no_figure_anywhere(make_photos, tiny_encoder, tmp_path):
    make_photos(tmp_path / "photos", count=8, colours={"good": (40, 180, 60)})
    make_photos(tmp_path / "photos", count=1, colours={"bad": (200, 50, 40)})
    model = fewfit.fit(tmp_path / "photos", backbone=tiny_encoder, output=tmp_path / "model")
    assert "The accuracy is not known yet" in page_of(tmp_path / "model.report.html").text
    assert summarise(model)["balanced_accuracy"] is summarise(model)["validation"] is None


def test_a_rare_class_leads_the_page_with_its_threshold(make_photos, tiny_encoder, tmp_path):
    make_photos(tmp_path, count=20, colours={"good": (40, 180, 60)})
    make_photos(tmp_path, count=4, seed=1, colours={"bad": (200, 50, 40)})
    model = fewfit.fit(tmp_path, backbone=tiny_encoder)
    model.record = replace(model.record, validation=model.record.validation.with_decision("bad"))
    page = Page(fit_report(model, "model"))
    assert "with each class counted alike" in page.text and "roc" in page.sections
    assert "Always answering good would get 20 of 24" in page.text
    assert "Set to catch 90% of bad" in page.text


def test_a_notebook_gets_the_report_in_a_frame(tiny_model):
    for model in (tiny_model, replace(tiny_model, record=None)):
        html = notebook_html(model)
        assert Page(html).tags == {"iframe"}
        inner = Page(unescape(re.search('srcdoc="(.*)"', html, re.DOTALL)[1]))
        assert f"Expect about {model.estimate.accuracy:.0%}" in inner.text


def test_evaluate_reports_on_an_export_without_torch(flawed, tiny_model, tmp_path):
    fewfit.export(tiny_model, tmp_path / "model.onnx")
    program = (
        "import sys; from fewfit.cli import app; app(sys.argv[1:], standalone_mode=False);"
        "assert not {'torch', 'matplotlib'} & set(sys.modules)"
    )
    arguments = ["evaluate", "model.onnx", "photos", "--report", "test.html"]
    subprocess.run([sys.executable, "-c", program, *arguments], cwd=tmp_path, check=True)
    assert "blue taken for red" in page_of(tmp_path / "test.html").text


def test_the_page_stays_small_at_a_thousand_classes(tiny_model):
    random, count = np.random.default_rng(0), 3000
    names = tuple(f"class {number}" for number in range(1000))
    evaluation = Evaluation(
        protocol="test",
        classes=names,
        labels=np.arange(count) % 1000,
        probabilities=random.dirichlet(np.full(1000, 0.001), count),
        groups=np.arange(count),
        sources=(None,) * count,
        names=("photo",) * count,
    )
    html = evaluation_report(replace(tiny_model, names=names), evaluation, "many")
    assert "24 most confused of 1000 classes" in html and len(html) < 1_000_000
    assert len(set(re.findall(r"<tr><td>(class \d+)<", html))) == 1000


def with_noisy_features(model, each, copies=1):
    random, width = np.random.default_rng(0), model.training_set.features.shape[1]
    labels = np.repeat(np.arange(3), each)
    features = 0.1 * random.normal(size=(3, width))[labels] + random.normal(size=(3 * each, width))
    rows = np.repeat(np.arange(3 * each), copies)
    training_set = replace(
        model.training_set,
        features=features[rows].astype(np.float16),
        labels=labels[rows],
        groups=rows,
        tuned_on=np.zeros(len(rows), bool),
        guessed=np.zeros(len(rows), bool),
    )
    head = fit_head(
        model.head.space.taps, training_set.features, training_set.labels, training_set.groups
    )
    stages = (replace(model.stages[-1], head=head),)
    return replace(
        model, training_set=training_set, stages=stages, record=FitRecord((None,) * len(rows))
    )


def test_the_curve_rises_where_more_images_help(tiny_model):
    curve = learning_curve(with_noisy_features(tiny_model, 25))
    assert curve.shots == (1, 2, 4, 8, 16, 24) and curve.is_whole
    assert curve.accuracies[-1] > curve.accuracies[0] + 0.1


def test_copies_do_not_lengthen_the_curve(tiny_model):
    assert learning_curve(with_noisy_features(tiny_model, 4, copies=5)).shots[-1] == 3
    assert learning_curve(with_noisy_features(tiny_model, 2, copies=5)) is None


def test_the_best_effort_shows_its_views_and_is_not_told_to_try_a_higher_one(
    flawed, tiny_encoder, monkeypatch
):
    flat = Curve(shots=(1, 2), accuracies=(0.8, 0.8), classes=3, is_whole=True)
    monkeypatch.setattr("fewfit.report.model.learning_curve", lambda _: flat)
    plain, best = (
        Page(fit_report(fewfit.fit(flawed, backbone=tiny_encoder, effort=effort), "model")).text
        for effort in ("fast", "best")
    )
    assert "a higher --effort" in plain and "ther views" not in plain
    assert "a higher --effort" not in best and "3 of each training image" in best
