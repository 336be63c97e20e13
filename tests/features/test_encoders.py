import numpy as np
import onnx
import pytest
import torch
from torch import nn

import fewfit
from fewfit.backbones.loading import load_backbone
from fewfit.features import compiling, halving, int8, tracing
from fewfit.features.embedding import embed_pixels
from fewfit.features.pooling import Pooled
from fewfit.features.torch_engine import TorchEngine
from fewfit.runtime.session import Graph

PIXELS = np.random.default_rng(0).integers(0, 256, (3, 64, 64, 3), np.uint8)


def cosines(first, second):
    return torch.cosine_similarity(torch.as_tensor(first), torch.as_tensor(second)).numpy()


@pytest.fixture(params=["tiny_encoder", "tiny_transformer"])
def encoder(request):
    return request.getfixturevalue(request.param)


def test_transformers_run_in_int8_and_convolutions_in_float(tiny_encoder, tiny_transformer):
    assert (tiny_encoder.record.precision, tiny_transformer.record.precision) == ("float32", "int8")


def test_the_graph_gives_the_features_of_the_stored_weights(encoder):
    with torch.no_grad():
        expected = Pooled(encoder.backbone(), encoder.record.taps)(torch.from_numpy(PIXELS))
    assert expected.shape[1] == encoder.width > encoder.record.taps[0].width
    assert cosines(encoder.engine("cpu")(PIXELS), expected).min() > 0.999


def test_a_float_graph_keeps_its_weights_in_16_bits_and_loses_nothing(tiny_encoder):
    stored = tiny_encoder.files["encoder.onnx"]
    model = onnx.load_from_string(stored)
    halving.widen(model.graph)
    whole = model.SerializeToString()
    assert len(stored) < 0.6 * len(whole)
    found = [Graph(data, "").run(PIXELS[0])[0] for data in (stored, whole)]
    np.testing.assert_allclose(*found, atol=1e-6)


def test_an_image_alone_has_the_features_that_it_has_in_company(encoder):
    engine = encoder.engine("cpu")
    np.testing.assert_allclose(engine(PIXELS[:1], alone=True), engine(PIXELS)[:1], atol=1e-5)


@pytest.mark.parametrize(
    "device",
    ["cpu", pytest.param("cuda", marks=pytest.mark.skipif("not torch.cuda.is_available()"))],
)
def test_bfloat16_is_close_and_steady_across_batch_sizes(encoder, device):
    network = Pooled(encoder.backbone(), encoder.record.taps)
    engine = TorchEngine(network, "", device, bfloat16=True, batch=4, steady=True)
    together = engine(PIXELS)
    assert cosines(together, encoder.engine("cpu")(PIXELS)).min() > 0.995
    np.testing.assert_array_equal(engine(PIXELS[:1]), together[:1])
    assert next(network.parameters()).dtype == torch.float32


def test_a_layer_with_outlying_tokens_is_scaled_by_token():
    network = nn.ModuleDict({"even": nn.Linear(8, 8), "uneven": nn.Linear(8, 8)})
    spike = torch.zeros(20, 8)
    spike[3, 2] = 500
    network.forward = lambda tokens: network.even(tokens) + network.uneven(tokens + spike)
    assert int8._with_outlying_tokens(network, list(network), torch.randn(20, 8)) == {"uneven"}


def test_a_transformer_that_int8_spoils_runs_in_float(monkeypatch):
    monkeypatch.setitem(tracing._MIN_COSINE, True, 1.1)
    backbone = load_backbone("test_vit", size=32, pretrained=False)
    assert compiling.compile_encoder(backbone).record.precision == "float32"
    with pytest.raises(fewfit.InputError, match="faithfully"):
        compiling.compile_encoder(backbone, "int8")


def test_a_network_with_no_graph_runs_in_torch(monkeypatch):
    monkeypatch.setattr(tracing, "trace", lambda *_, **__: None)
    backbone = load_backbone("test_resnet", size=64, pretrained=False)
    features = compiling.compile_encoder(backbone).engine("cpu")(PIXELS)[:, : backbone.width]
    assert cosines(features, embed_pixels(backbone, PIXELS)).min() > 0.999


def test_a_module_of_ones_own_makes_a_model_that_opens_without_it(make_photos, tmp_path):
    module = nn.Sequential(nn.Conv2d(3, 8, 3, 4), nn.AdaptiveAvgPool2d(1), nn.Flatten())
    photos = make_photos(tmp_path / "photos", 2)
    fewfit.fit(photos, backbone=module, size=32).save(tmp_path / "model")
    assert fewfit.load(tmp_path / "model").predict(photos / "red") == ["red", "red"]
    assert module.training


def test_a_published_network_is_compiled_once_and_again_if_damaged(tmp_path, monkeypatch):
    loads = []

    def load(name, size):
        loads.append(name)
        return load_backbone(name, size=size, pretrained=False)

    monkeypatch.setenv("FEWFIT_HOME", str(tmp_path))
    monkeypatch.setattr("fewfit.backbones.loading.load_backbone", load)
    first, second = (compiling.prepare_encoder("test_resnet", size=32) for _ in range(2))
    assert (len(loads), first.record) == (1, second.record)
    next(tmp_path.rglob("*.onnx")).write_text("damaged")
    compiling.prepare_encoder("test_resnet", size=32)
    assert len(loads) == 2
