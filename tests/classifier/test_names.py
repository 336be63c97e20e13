from pathlib import Path

import numpy as np
import pytest
from lineups import COLOURS, use_tiny_networks

import fewfit
from fewfit.classifier.names import CaptionedTap, caption
from fewfit.classifier.ridge import fit_head
from fewfit.classifier.rows import unit
from fewfit.errors import WeightsUnavailableError

CLASSES, WIDTH = 8, 64
TAPS = [CaptionedTap(layer=None, pooling="output", prior=1, width=WIDTH)]
TEXTS = unit(np.random.default_rng(0).normal(size=(CLASSES, WIDTH))).astype(np.float32)


def images(shots, seed):
    """As in a network that learnt from captions, an image has little in common with its text."""
    labels = np.repeat(np.arange(CLASSES), shots)
    noise = np.random.default_rng(seed).normal(size=(len(labels), WIDTH))
    return (3 * TEXTS[labels] + noise + 4).astype(np.float32), labels


def fitted(shots, texts):
    features, labels = images(shots, seed=1)
    head = fit_head(TAPS, features, labels, np.arange(len(labels)), texts=texts)
    features, labels = images(100, seed=2)
    return head, (head.scores(features).argmax(axis=1) == labels).mean()


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("Red-Bell-Pepper", "red bell pepper"),
        ("012.Yellow_headed_Blackbird", "yellow headed blackbird"),
        ("3) tabby  cat", "tabby cat"),
        ("SeaLake", "sea lake"),
        ("ÉcureuilRoux", "écureuil roux"),
        ("01_柴犬", "柴犬"),
        ("PCB", "pcb"),
        ("7", "7"),
        ("50 cents", "50 cents"),
    ],
)
def test_names_are_read_as_people_write_folders(name, words):
    assert caption(name) == f"this is a photo of {words}."


def test_true_names_help_at_one_shot():
    head, accuracy = fitted(1, TEXTS)
    assert head.names.trust > 0.5
    assert accuracy > fitted(1, None)[1] + 0.2


@pytest.mark.parametrize("texts", [np.roll(TEXTS, 1, axis=0), TEXTS[:, ::-1]])
def test_misleading_or_meaningless_names_get_no_weight(texts):
    head, accuracy = fitted(5, texts)
    assert head.names.trust < 0.03
    assert accuracy == pytest.approx(fitted(5, None)[1], abs=0.01)


@pytest.fixture
def asked(monkeypatch, tiny_encoder, tmp_path, make_photos):
    monkeypatch.chdir(tmp_path)
    make_photos(Path("coded"), 2, colours={f"c{n}": c for n, c in enumerate(COLOURS.values())})
    return use_tiny_networks(monkeypatch, tiny_encoder)


def test_a_description_stands_for_the_name_and_outlasts_teaching(asked, cli, make_photos):
    assert fewfit.fit("coded").head.names.trust == 0
    described = [f"--describe=c{n}=something {name}" for n, name in enumerate(COLOURS)]
    assert not cli("fit", "coded", "-o", "model", *described).status
    assert fewfit.load("model").head.names.trust > 0
    asked.clear()
    taught = fewfit.teach("model", make_photos(Path("more"), 2, colours={"Sand": (200, 200, 90)}))
    assert asked == ["this is a photo of sand."]
    assert "something red" in taught.captions


def test_a_saved_model_predicts_and_learns_without_the_text_tower(asked, make_photos, monkeypatch):
    model = fewfit.fit(make_photos(Path("photos"), 2), output="model")

    def offline(*_):
        raise WeightsUnavailableError("There is no connection.")

    monkeypatch.setattr("fewfit.fitting.captions.embed_texts", offline)
    found = fewfit.load("model").in_full().predict_proba("coded")
    np.testing.assert_allclose(found, model.in_full().predict_proba("coded"), atol=1e-6)
    more = make_photos(Path("more"), 2, colours={"sand": (200, 200, 90)})
    assert fewfit.teach("model", more).predict(more) == ["sand", "sand"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--describe=c9=a nine"], "not one of: c0, c1, c2"),
        (["--describe=c0= "], "no words"),
        (["--describe=a nought"], "CLASS=TEXT"),
        (["--describe=c0=a nought", "--effort=fast"], "reads words"),
    ],
)
def test_a_description_that_cannot_be_used_is_refused(asked, cli, options, message):
    finished = cli("fit", "coded", "-o", "model", *options)
    assert finished.status == 2 and message in finished.err
