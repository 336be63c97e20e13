"""If these fail after an upgrade of timm, run scripts/trace_skeletons.py."""

import pickle
import shutil
import subprocess
import sys

import numpy as np
import pytest
import safetensors.torch
import timm
import torch

import fewfit
from fewfit.backbones.catalogue import CONVNEXT, SHIPPED, SHORTLIST
from fewfit.backbones.loading import load_backbone
from fewfit.backbones.packing import ROTATION
from fewfit.features.compiling import prepare_encoder
from fewfit.features.converting import probes
from fewfit.features.encoder import Encoder
from fewfit.features.pooling import Pooled
from fewfit.features.skeleton import Skeleton, shipped_file
from fewfit.runtime.session import Graph

SMALL, MOBILE = SHORTLIST[1:3]
PIXELS = probes(224)[:1]


def name_of(entry):
    return entry.title


def with_random_weights(entry, folder):
    """As timm publishes them. Vectors are moved off 0 and 1, where a wrong graph could pass."""
    torch.manual_seed(0)
    weights = timm.create_model(entry.name).state_dict()
    for weight in weights.values():
        if weight.ndim == 1:
            weight += 0.1 * torch.rand(len(weight))
    safetensors.torch.save_file(weights, folder / "weights.safetensors")
    return f"{entry.name}={folder / 'weights.safetensors'}"


@pytest.fixture(scope="module")
def mobile(tmp_path_factory):
    return with_random_weights(MOBILE, tmp_path_factory.mktemp("mobile"))


@pytest.mark.parametrize("entry", SHIPPED, ids=name_of)
def test_a_skeleton_has_the_spec_and_the_shapes_of_its_module(entry):
    with torch.device("meta"):
        backbone = load_backbone(entry.name, pretrained=False)
    file = shipped_file(entry.name)
    skeleton, spec = Skeleton(file.read_bytes()), file.with_suffix(".json").read_text()
    assert backbone.spec.model_validate_json(spec) == backbone.spec
    weights = backbone.network.state_dict()
    assert skeleton.shapes == {n: w.shape for n, w in weights.items() if "num_batches" not in n}
    assert skeleton.anatomy.parameters == entry.parameters


@pytest.mark.parametrize("entry", [SMALL, MOBILE, CONVNEXT], ids=name_of)
def test_a_skeleton_computes_what_its_module_does(entry, tmp_path):
    name = with_random_weights(entry, tmp_path)
    encoder = prepare_encoder(name)
    assert encoder.size_mb == pytest.approx(entry.size_mb, rel=0.02)
    taps, pixels = encoder.record.taps, torch.from_numpy(PIXELS)
    with torch.no_grad():
        published = Pooled(load_backbone(name), taps)(pixels)[0].numpy()
        rounded = Pooled(encoder.backbone(), taps)(pixels)[0].numpy()
    (in_float,) = Graph(encoder.onnx(int8=False).SerializeToString(), "").run(PIXELS[0])
    as_run = encoder.engine("cpu")(PIXELS)[0]
    for found, most in (in_float, 1e-4), (as_run, 0.01), (published, 0.04):
        assert np.linalg.norm(found - rounded) < most * np.linalg.norm(rounded)


def test_the_rotation_is_its_own_inverse():
    np.testing.assert_allclose(ROTATION @ ROTATION, np.eye(len(ROTATION)), atol=1e-6)


def test_weights_of_another_network_are_refused(mobile):
    with pytest.raises(fewfit.InputError, match="does not hold the weights of"):
        prepare_encoder(mobile.replace(MOBILE.name, SMALL.name, 1))


def test_an_encoder_outlives_its_folder_and_can_be_pickled(mobile, tmp_path):
    original = prepare_encoder(mobile)
    original.write(tmp_path / "encoder")
    encoder = Encoder.read(tmp_path / "encoder")
    shutil.rmtree(tmp_path / "encoder")
    for each in encoder, pickle.loads(pickle.dumps(encoder)):
        np.testing.assert_array_equal(each.engine("cpu")(PIXELS), original.engine("cpu")(PIXELS))


@pytest.mark.skipif(sys.platform == "win32", reason="there, weights are read at once")
def test_large_weights_are_read_and_checked_when_they_first_run(mobile, tmp_path):
    prepare_encoder(mobile).write(tmp_path)
    with open(tmp_path / "backbone.safetensors", "r+b") as file:
        file.seek(100_000)
        file.write(bytes(64))
    engine = Encoder.read(tmp_path).engine("cpu")
    with pytest.raises(fewfit.InputError, match=r"backbone\.safetensors is damaged"):
        engine(PIXELS)


def test_the_main_job_needs_no_torch_and_the_rest_names_its_extra(mobile, make_photos, tmp_path):
    make_photos(tmp_path / "photos", 2)
    make_photos(tmp_path / "more", 1, seed=1)
    script = f"""
import sys
sys.modules["torch"] = sys.modules["matplotlib"] = None
import fewfit, pytest
fewfit.fit("photos", backbone={mobile!r}, output="model")
fewfit.teach("model", "more")
assert fewfit.export("model", "model.onnx").same_label == 1
assert len(fewfit.load("model").predict("more")) == 3
for job in (
    lambda: fewfit.train,
    lambda: fewfit.fit("photos", backbone="resnet18"),
    lambda: fewfit.fit("photos", backbone={mobile!r}, device="cuda"),
):
    with pytest.raises(fewfit.InputError, match=r"pip install .fewfit.torch"):
        job()
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
