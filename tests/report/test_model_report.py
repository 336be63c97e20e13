import re
import shutil
import subprocess
import sys
from dataclasses import replace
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
from fewfit.report.model_findings import find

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
    mistake = find(model, model.record.validation).mistakes[0]
    assert (mistake.picture.name, mistake.predicted) == ("blue/really-red.png", "red")
    assert [(name, picture.source.parent.name) for name, picture in mistake.neighbours] == [
        ("red", "red"),
        ("blue", "blue"),
    ]
    assert mistake.neighbours[1][1].name != mistake.picture.name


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
    assert "4 classes" in text and "Photo not at hand" in text and "blue/really-red.png" in text


def test_evaluate_reports_on_a_folder(cli, flawed, tiny_model, tmp_path):
    tiny_model.save(tmp_path / "model")
    report = tmp_path / "test.html"
    result = cli("evaluate", tmp_path / "model", flawed, "--report", report, "--json").json
    text = page_of(report).text
    assert f"Right on {result['accuracy']:.0%} of 24 images" in text and "Closest red" in text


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
    assert "24 most confused of 1000 classes" in html and len(html) < 400_000
    assert len(set(re.findall(r"<tr><td>(class \d+)</td>", html))) == 1000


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
    return replace(
        model, training_set=training_set, head=head, record=FitRecord((None,) * len(rows))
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
