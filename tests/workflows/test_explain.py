from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image

import fewfit
from fewfit.workflows.explain import explain

RED, BLUE = (200, 50, 40), (40, 60, 200)


def patched(colour, row, column, seed=0):
    """A grey picture with a coloured patch in one of its 4 × 4 cells."""
    pixels = np.random.default_rng(seed).integers(120, 136, (64, 64, 3), np.uint8)
    pixels[16 * row : 16 * row + 16, 16 * column : 16 * column + 16] = colour
    return pixels


@pytest.fixture(scope="module", params=["tiny_encoder", "tiny_transformer"])
def patch_model(request):
    places = [(row, column) for row in range(4) for column in range(4)]
    images = [
        patched(colour, *at, seed) for colour in (RED, BLUE) for seed, at in enumerate(places)
    ]
    encoder = request.getfixturevalue(request.param)
    return fewfit.fit(images, ["red"] * 16 + ["blue"] * 16, backbone=encoder, device="cpu")


@pytest.mark.parametrize("place", [(0, 3), (2, 1)])
def test_the_map_peaks_on_the_patch_that_decides_the_class(patch_model, place):
    (found,) = explain(patch_model, [patched(RED, *place, seed=99)], device="cpu")
    by_cell = found.evidence.reshape(4, 4, 4, 4).sum(axis=(1, 3))
    assert found.prediction.label == "red"
    assert np.unravel_index(by_cell.argmax(), (4, 4)) == place


def test_the_map_adds_up_to_the_score_that_the_model_uses(patch_model):
    (found,) = explain(patch_model, [patched(BLUE, 1, 1, seed=99)], device="cpu")
    head, label = patch_model.head, patch_model.names.index("blue")
    score = head.scores(found.prediction.features)[label]
    assert found.evidence.sum() + head.bias[label] == pytest.approx(score, abs=1e-4)


def test_the_command_writes_a_picture_for_each_readable_image(cli, tiny_model, tmp_path):
    tiny_model.save(tmp_path / "model")
    for folder, colour in (("a", RED), ("b", BLUE)):
        (tmp_path / "new" / folder).mkdir(parents=True)
        Image.new("RGB", (80, 40), colour).save(tmp_path / "new" / folder / "same.png")
    (tmp_path / "new" / "broken.jpg").write_bytes(b"no image")
    command = ("explain", tmp_path / "model", tmp_path / "new", "-o", tmp_path / "maps")
    rows = cli(*command, "--json").json["explanations"]
    assert [row["map"] for row in rows] == [None, "002-same-as-red.png", "003-same-as-blue.png"]
    with Image.open(tmp_path / "maps" / rows[1]["map"]) as picture:
        assert picture.size == (448, 112) and picture.getpixel((5, 5)) == RED

    rows = cli(*command, "--class", "green", "--json").json["explanations"]
    assert [rows[1][key] for key in ("label", "class")] == ["red", "green"]
    (tmp_path / "maps" / "notes.txt").write_text("mine")
    assert cli(*command).status == 2 and (tmp_path / "maps" / "notes.txt").exists()
    assert "lies inside" in cli(*command[:-1], tmp_path / "new" / "maps").err


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_gpu_draws_the_same_map(patch_model):
    maps = [next(explain(patch_model, [patched(RED, 2, 1)], device=on)) for on in ("cpu", "cuda")]
    assert np.corrcoef(maps[0].evidence.ravel(), maps[1].evidence.ravel())[0, 1] > 0.99


def test_any_class_can_be_mapped(patch_model):
    both = patched(RED, 0, 3, seed=99)
    both[32:48, 16:32] = BLUE
    for label, own, other in (("red", (0, 3), (2, 1)), ("blue", (2, 1), (0, 3))):
        (found,) = explain(patch_model, [both], label=label, device="cpu")
        by_cell = found.evidence.reshape(4, 4, 4, 4).sum(axis=(1, 3))
        assert found.label == label and by_cell[own] > by_cell[other]
        assert found.prediction.label == patch_model.predict([both])[0]
    with pytest.raises(fewfit.InputError, match="one of: blue, red"):
        explain(patch_model, [both], label="Red")


@pytest.mark.parametrize(("doubt", "networks"), [(1e9, 1), (1e-30, 2)])
def test_only_the_networks_that_answered_are_mapped(
    tiny_encoder, tiny_transformer, doubt, networks
):
    images = [patched(colour, seed % 4, 1, seed) for colour in (RED, BLUE) for seed in range(6)]
    first, model = (
        fewfit.fit(images, ["red"] * 6 + ["blue"] * 6, backbone=each, device="cpu")
        for each in (tiny_transformer, [tiny_transformer, tiny_encoder])
    )
    model.stages = (replace(first.stages[0], doubt=doubt, logit_scale=1.0), model.stages[-1])
    (found,), (expected,) = explain(model, images[:1], device="cpu"), model.label(images[:1])
    head, features = model.stages[networks - 1].head, found.prediction.features
    assert len(features) == len(head.weight)
    assert found.prediction.confidence == pytest.approx(expected.confidence, abs=1e-3)
    assert found.evidence.sum() + head.bias[1] == pytest.approx(head.scores(features)[1], abs=1e-4)
