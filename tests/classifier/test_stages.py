import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from lineups import blends, use_tiny_networks

import fewfit
from fewfit.features.encoder import GraphEngine
from fewfit.images.decode import decode

PICTURES = blends(41)


@pytest.fixture(scope="module")
def model(tiny_encoder, make_photos, tmp_path_factory):
    """Its stages differ in confidence, so that it shows which of them answered."""
    with pytest.MonkeyPatch.context() as patch:
        use_tiny_networks(patch, tiny_encoder)
        photos, others = (tmp_path_factory.mktemp(name) for name in ("photos", "others"))
        make_photos(others, 3, seed=1)
        model = fewfit.fit(make_photos(photos), unlabelled=others, device="cpu")
    model.stages = tuple(
        replace(stage, logit_scale=scale)
        for stage, scale in zip(model.stages, (6, 5, 2), strict=True)
    )
    return model


@pytest.fixture
def runs(monkeypatch):
    """The name of the network, for each time that one runs."""
    found, call = [], GraphEngine.__call__

    def noting(engine, pixels, **how):
        found.append(engine.key.split()[0])
        return call(engine, pixels, **how)

    monkeypatch.setattr(GraphEngine, "__call__", noting)
    return found


def depths(model, pictures):
    return [len(each.features) // model.encoders[0].width for each in model.label(pictures)]


def test_no_network_runs_after_a_stage_that_is_sure(model, runs):
    reached = depths(model, PICTURES)
    assert set(reached) == {1, 2, 3}
    expected = [sum(each > at for each in reached) for at in range(3)]
    assert [runs.count(each.name) for each in model.encoders] == expected
    runs.clear()
    for picture in PICTURES:
        model.label_one(picture)
    assert [runs.count(each.name) for each in model.encoders] == expected


def test_an_answer_depends_on_no_other_image_and_not_on_the_cache(model):
    alone = [model.label_one(picture).probabilities for picture in PICTURES]
    np.testing.assert_allclose(model.predict_proba(PICTURES), alone, atol=1e-5)
    full = model.in_full().label(PICTURES)  # which leaves every network's features in the cache
    assert np.abs(np.array([each.probabilities for each in full]) - alone).max() > 0.1
    np.testing.assert_allclose(model.predict_proba(PICTURES[::-1])[::-1], alone, atol=1e-5)
    features = np.array([each.features for each in full])
    np.testing.assert_allclose(model.probabilities(features), alone, atol=1e-5)


def test_the_confidence_does_not_jump_where_a_stage_hands_over(model):
    ends = [each.features for each in model.in_full().label([PICTURES[0], PICTURES[-1]])]
    path = np.linspace(*ends, 4000, dtype=np.float32)
    says = model.stages[0].answer(path).say
    assert (says.min(), says.max()) == (0, 1)
    assert np.abs(np.diff(model.probabilities(path), axis=0)).max() < 0.01


def test_a_sure_stage_passes_on_what_is_unfamiliar(model):
    first = model.stages[0]
    sure = np.array([[9, 0, 0], [9, 0, 0]], np.float32)
    assert first.judge(sure, np.array([-0.1, 0.1])).say.tolist() == [1, 0]


def test_a_saved_model_answers_alike_and_its_size_is_its_folders(model, tmp_path):
    model.save(tmp_path / "model")
    loaded = fewfit.load(tmp_path / "model", device="cpu")
    assert depths(loaded, PICTURES) == depths(model, PICTURES)
    found = loaded.predict_proba(PICTURES)
    np.testing.assert_allclose(found, model.predict_proba(PICTURES), atol=1e-6)
    on_disk = sum(file.stat().st_size for file in tmp_path.rglob("*") if file.is_file()) / 1e6
    assert [model.size_mb, loaded.size_mb] == pytest.approx([on_disk] * 2, abs=0.003)


def test_the_export_answers_alike_and_stops_as_early(model, tmp_path):
    fewfit.export(model, path := tmp_path / "model.onnx")
    ours, theirs = model.label(PICTURES), fewfit.load(path).label(PICTURES)
    for our, their in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(their.probabilities, our.probabilities, atol=2e-3)
        assert their.unfamiliarity == pytest.approx(our.unfamiliarity, abs=1e-3)

    def convolutions(picture):
        options = onnxruntime.SessionOptions()
        options.enable_profiling, options.profile_file_prefix = True, str(tmp_path / "profile")
        session = onnxruntime.InferenceSession(path, options)
        session.run(None, {"image": decode(picture, model.preprocessing)[None]})
        events = json.loads(Path(session.end_profiling()).read_text())
        return sum("Conv" in each.get("args", {}).get("op_name", "") for each in events)

    reached = depths(model, PICTURES)
    one, two, three = (convolutions(PICTURES[reached.index(depth)]) for depth in (1, 2, 3))
    assert one > 0 and (two, three) == (2 * one, 3 * one)


def test_a_model_in_full_stays_so_when_it_is_saved_and_taught(model, make_photos, tmp_path):
    model.in_full().save(tmp_path / "full")
    assert set(depths(fewfit.load(tmp_path / "full"), PICTURES)) == {3}
    more = make_photos(tmp_path / "more", 1, seed=2)
    assert [stage.networks for stage in fewfit.teach(tmp_path / "full", more).stages] == [3]
    assert [stage.networks for stage in fewfit.teach(model, more).stages] == [1, 2, 3]
