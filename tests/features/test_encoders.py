import numpy as np
import pytest
import timm
import torch
from torch import nn

import fewfit
from fewfit.backbones.loading import load_backbone
from fewfit.features import compiling, converting
from fewfit.features.embedding import embed_pixels
from fewfit.features.encoder import Encoder
from fewfit.features.pooling import Pooled
from fewfit.features.torch_engine import TorchEngine
from fewfit.features.tracing import TracingError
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


def test_the_weights_are_stored_once(encoder, tmp_path):
    encoder.write(tmp_path)
    sizes = {path.name: path.stat().st_size for path in tmp_path.iterdir()}
    assert encoder.size_mb == Encoder.read(tmp_path).size_mb == sum(sizes.values()) / 1e6
    assert sizes["backbone.safetensors"] < 2.2 * encoder.record.parameters
    assert sizes["encoder.onnx"] < 0.1 * sizes["backbone.safetensors"]


@pytest.mark.parametrize("int8", [False, True])
def test_a_self_contained_graph_gives_the_same_features(encoder, int8):
    found = Graph(encoder.onnx(int8).SerializeToString(), "").run(PIXELS[0])
    assert cosines(np.stack(found), encoder.engine("cpu")(PIXELS[:1])) > 0.999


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


@pytest.fixture
def untraced(monkeypatch, tiny_encoder, tiny_transformer):
    """Spares these tests the exporter's seconds."""
    skeletons = {encoder.name: encoder.skeleton for encoder in (tiny_encoder, tiny_transformer)}
    monkeypatch.setattr(converting, "trace_backbone", lambda backbone: skeletons[backbone.name])


@pytest.fixture
def loads(monkeypatch, tmp_path):
    """The names that were loaded, with random weights, into an empty store."""
    names = []

    def load(name, size=None):
        names.append(name)
        return load_backbone(name, size=size, pretrained=False)

    monkeypatch.setenv("FEWFIT_HOME", str(tmp_path))
    monkeypatch.setattr("fewfit.backbones.loading.load_backbone", load)
    return names


def test_a_transformer_that_int8_spoils_runs_in_float(monkeypatch, untraced):
    monkeypatch.setitem(converting._MIN_COSINE, "int8", 1.1)
    backbone = load_backbone("test_vit", size=64, pretrained=False)
    assert converting.compile_encoder(backbone).record.precision == "float32"
    with pytest.raises(fewfit.InputError, match="faithfully"):
        converting.compile_encoder(backbone, "int8")


def test_a_failure_to_compile_is_reported_and_never_kept(monkeypatch, untraced, loads, caplog):
    def fail(_):
        raise TracingError("out of memory")

    with monkeypatch.context() as passing:
        passing.setattr(converting, "trace_backbone", fail)
        encoder = compiling.prepare_encoder("test_resnet", size=64)
    assert "cannot be compiled to ONNX (out of memory)" in caplog.text
    expected = embed_pixels(encoder.backbone(), PIXELS)
    assert cosines(encoder.engine("cpu")(PIXELS)[:, : expected.shape[1]], expected).min() > 0.999
    assert compiling.prepare_encoder("test_resnet", size=64).skeleton


def test_the_exporter_traces_a_transformer_that_then_runs_in_int8():
    torch.manual_seed(0)
    network = timm.create_model("test_vit", img_size=64, depth=3, num_classes=0, init_values=0.5)
    encoder = converting.compile_encoder(load_backbone(network, size=64), "int8")
    kinds = [node.op_type for node in encoder.onnx(int8=True).graph.node]
    assert (kinds.count("DynamicQuantizeMatMul"), kinds.count("MultiHeadAttention")) == (8, 3)


def test_a_module_of_ones_own_makes_a_model_that_opens_without_it(make_photos, tmp_path):
    module = nn.Sequential(nn.Conv2d(3, 8, 3, 4), nn.AdaptiveAvgPool2d(1), nn.Flatten())
    photos = make_photos(tmp_path / "photos", 2)
    fewfit.fit(photos, backbone=module, size=32).save(tmp_path / "model")
    assert fewfit.load(tmp_path / "model").predict(photos / "red") == ["red", "red"]
    assert module.training


def test_a_published_network_is_compiled_once_and_again_if_damaged(tmp_path, untraced, loads):
    first, second = (compiling.prepare_encoder("test_resnet", size=64) for _ in range(2))
    assert (len(loads), first.record) == (1, second.record)
    next(tmp_path.rglob("*.onnx")).write_text("damaged")
    compiling.prepare_encoder("test_resnet", size=64)
    assert len(loads) == 2


def test_a_session_keeps_its_own_copy_of_the_weights(encoder):
    data, weights = encoder.graph_files()
    graph = Graph(lambda: (data, weights), "")
    (before,) = graph.run(PIXELS[0])
    for weight in weights.values():
        weight.fill(0)
    np.testing.assert_array_equal(graph.run(PIXELS[0])[0], before)
