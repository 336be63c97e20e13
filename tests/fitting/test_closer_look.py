from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import timm
import torch
from PIL import Image

import fewfit
from fewfit.backbones.published import published_weights
from fewfit.classifier.ridge import fit_head
from fewfit.features import patches
from fewfit.features.skeleton import Skeleton, shipped_file
from fewfit.features.taps import OUTPUT, Tap
from fewfit.fitting import efforts
from fewfit.images.halving import fitted_to
from fewfit.runtime.session import Graph
from fewfit.shipping.card import contents_in_words

SIDE, LEVEL = 128, Tap(layer=0, pooling="novelty", prior=1, width=1)
SPOT = slice(16, 32), slice(96, 112)


def parts(count, seed, *, spotted=False):
    """Woven greys under uneven light. A spot is one patch of fine stripes, which halving erases."""
    random = np.random.default_rng(seed)
    found = []
    for _ in range(count):
        light = Image.fromarray(random.integers(70, 180, (5, 5), np.uint8)).resize((SIDE, SIDE))
        pixels = np.asarray(light) + random.normal(0, 3, (SIDE, SIDE))
        if spotted:
            pixels[SPOT] += 60 * (-1) ** np.arange(16)
        found.append(np.repeat(pixels[..., None], 3, 2).clip(0, 255).astype(np.uint8))
    return found


GOOD, BAD = parts(24, 0), parts(4, 1, spotted=True)
NEW, NEW_LABELS = parts(8, 2) + parts(8, 3, spotted=True), ["good"] * 8 + ["bad"] * 8


@pytest.fixture(scope="module")
def best(tiny_encoder, tmp_path_factory):
    """`fit` with tiny networks in place of the usual ones."""
    torch.manual_seed(0)
    weights = tmp_path_factory.mktemp("reader") / "weights.safetensors"
    safetensors.torch.save_file(timm.create_model("test_vit").state_dict(), weights)
    skeleton = Path(__file__).parents[1] / "skeletons" / "test_patch_reader.onnx"

    def fit(good=GOOD, bad=BAD, **options):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(efforts, "_LADDER", efforts._LADDER[-1:])
            patch.setattr(efforts.Network, "encoder", lambda *_: tiny_encoder)
            patch.setattr(patches, "shipped_file", lambda _: skeleton)
            patch.setattr(patches, "published_weights", lambda *a: published_weights(*a, weights))
            labels = ["good"] * len(good) + ["bad"] * len(bad)
            return fewfit.fit(good + bad, labels, **{"effort": "best", "device": "cpu", **options})

    return fit


@pytest.fixture(scope="module")
def model(best):
    return best()


def looks_closer(model):
    return patches.reads_patches(model.encoders[-1])


def ranks_all_right(model):
    bad = model.predict_proba(NEW)[:, model.names.index("bad")]
    return bad[:8].max() < bad[8:].min()


def novelty(model, images):
    return np.array([each.features[-1] for each in model.label(images)])


def test_it_catches_a_spot_that_the_other_networks_cannot_see(model, best):
    assert ranks_all_right(model)
    assert not ranks_all_right(best(effort="balanced"))


def test_a_training_image_is_measured_against_a_bank_that_lacks_it(model):
    kept = model.training_set.features[: len(GOOD), -1]
    own, new = novelty(model, GOOD).mean(), novelty(model, parts(24, 4)).mean()
    assert own < kept.mean() and abs(kept.mean() - new) < abs(own - new)


def test_a_push_says_that_the_bank_goes_with_the_model(model):
    assert "patches of its training images" in contents_in_words(model.without_images())


def test_copies_are_kept_out_of_each_others_banks(best):
    copies = [each ^ np.uint8(1) for each in GOOD[:6]]
    kept = best(GOOD + copies).training_set.features[:, -1]
    np.testing.assert_allclose(kept[len(GOOD) :][:6], kept[:6], atol=0.1)


@pytest.mark.parametrize(
    "data",
    [
        {"bad": parts(4, 1)},
        {"good": GOOD[:10], "bad": parts(10, 1, spotted=True)},
        {"good": GOOD[:9]},
        {"good": [each[:100, :100] for each in GOOD]},
        {"good": parts(32, 0), "bad": [each * np.uint8([1, 0, 0]) for each in parts(30, 1)]},
        {"max_mb": 20},
        {"groups": [0] * 20 + list(range(1, 9))},
    ],
    ids=["no odd patch", "even", "few", "small", "easy", "no room", "few groups"],
)
def test_otherwise_it_is_left_out(best, data):
    model = best(**data)
    assert not looks_closer(model) and model.preprocessing.size == model.encoders[0].size


def test_the_folder_the_export_and_one_image_alone_agree(model, tmp_path):
    model.save(tmp_path / "model")
    fewfit.export(model, tmp_path / "model.onnx", check=NEW)
    expected = model.predict_proba(NEW)
    for name in "model", "model.onnx":
        opened = fewfit.load(tmp_path / name)
        np.testing.assert_allclose(opened.predict_proba(NEW), expected, atol=0.01)
        np.testing.assert_allclose(opened.label_one(NEW[0]).probabilities, expected[0], atol=0.01)


def test_the_map_points_at_the_spot(model):
    (found,) = fewfit.explain(model, NEW[-1:], label="bad")
    row, column = np.unravel_index(found.evidence.argmax(), found.evidence.shape)
    assert (row // 2, column // 2) == (1, 6)


def test_teaching_keeps_the_bank_and_the_novelty_of_images_that_are_given_again(model):
    copy = np.asarray(Image.fromarray(GOOD[1]).transpose(Image.Transpose.FLIP_LEFT_RIGHT))
    taught = fewfit.teach(model, [GOOD[0], copy, NEW[1]], ["good"] * 3, device="cpu")
    assert taught.training_set.groups[-1] not in taught.training_set.groups[:-1]
    before, after = model.training_set.features[:, -1], taught.training_set.features[:, -1]
    np.testing.assert_allclose(after[-3:], [*before[:2], *novelty(model, NEW[1:2])], rtol=1e-3)
    assert ranks_all_right(taught)


def test_a_later_relative_of_a_banked_image_is_as_novel_as_that_was_when_held_out(best):
    model = best(groups=range(len(GOOD + BAD)))
    retaken = [np.roll(each, (16, 48), (0, 1)) for each in GOOD[:6]]
    taught = fewfit.teach(model, retaken, ["good"] * 6, groups=range(6), device="cpu")
    held_out, images = model.training_set.features[:6, -1], taught.training_set
    assert len(set(images.pictures)) == len(images)
    assert novelty(model, retaken).mean() < held_out.mean()
    assert (images.features[-6:, -1] >= held_out).all()


def test_it_learns_from_unlabelled_images_too(best):
    more = parts(12, 5) + parts(3, 6, spotted=True)
    model = best(unlabelled=more)
    assert looks_closer(model) and (np.array(model.predict(NEW)) == NEW_LABELS).mean() > 0.8
    np.testing.assert_allclose(
        np.sort(model.unlabelled.features[:, -1]), np.sort(novelty(model, more)), rtol=1e-3
    )


def test_another_fit_does_not_take_over_the_bank(model):
    again = fewfit.fit(NEW, NEW_LABELS, backbone=list(model.encoders), device="cpu")
    assert again.encoders == model.encoders[:-1]


def test_the_graph_and_numpy_give_one_novelty(model):
    reader = model.encoders[-1]
    (found,), _, rows = reader.graph().run(NEW[-1])
    bank = reader.weights()[patches.BANK].astype(np.float32)
    assert found == pytest.approx(patches.novelty(rows, bank), abs=1e-3)


def test_the_shipped_reader_gives_the_patches_of_its_module():
    torch.manual_seed(0)
    skeleton = Skeleton(shipped_file(patches.SKELETON).read_bytes())
    network = timm.create_model(patches.NETWORK, img_size=448).eval()
    network.blocks = network.blocks[: skeleton.anatomy.taps[0].layer + 1]
    weights = {name: weight.numpy() for name, weight in network.state_dict().items()}
    weights[patches.BANK] = np.zeros(skeleton.shapes[patches.BANK], np.float32)
    pixels = np.random.default_rng(0).integers(0, 256, (1, 448, 448, 3), np.uint8)
    given = {"image": pixels, **{f"network.{name}": weights[name] for name in skeleton.shapes}}
    found = Graph(skeleton.data, "").session().run(None, given)[2]
    mean, std = (np.float32(network.pretrained_cfg[each]) for each in ("mean", "std"))
    images = torch.from_numpy((pixels / np.float32(255) - mean) / std).permute(0, 3, 1, 2)
    with torch.no_grad():
        expected = torch.nn.functional.normalize(network.forward_features(images)[:, 1:], dim=2)
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_halving_rounds_each_block_and_leaves_other_sizes():
    pixels = np.uint8([[255, 255, 0, 1], [255, 254, 1, 0]] * 2)[..., None].repeat(3, 2)
    assert fitted_to(2, pixels)[..., 0].tolist() == [[255, 1], [255, 1]]
    assert fitted_to(4, pixels) is pixels


def test_a_level_adds_to_a_head_as_far_as_it_tells_the_classes_apart():
    random, labels = np.random.default_rng(0), np.arange(400) % 2
    features, images = random.normal(size=(400, 20)) + labels[:, None], np.arange(400)
    taps = [OUTPUT.model_copy(update={"width": 20})]
    plain, added = fit_head(taps, features, labels, images).scores(features), []
    for levels in random.normal(size=400), 3 * labels + 7:
        both = np.column_stack([features, levels])
        added.append(fit_head([*taps, LEVEL], both, labels, images).scores(both) - plain)
    assert np.abs(added[0]).max() < 0.02
    np.testing.assert_allclose(added[1], np.eye(2)[labels] - 0.5, atol=0.1)


def test_a_level_outweighs_a_head_that_predicts_nothing():
    random, labels = np.random.default_rng(0), (np.arange(600) % 10 == 0).astype(int)
    features = np.column_stack(
        [random.normal(size=(600, 40)), 4 * labels + random.normal(size=600)]
    )
    taps = [OUTPUT.model_copy(update={"width": 40}), LEVEL]
    head = fit_head(taps, features, labels, np.arange(600), np.arange(600) < 60)
    assert (head.scores(features[60:]).argmax(axis=1) == labels[60:]).mean() > 0.93
