import json

import onnx
import pytest

import fewfit
from fewfit.runtime.session import OPSET


@pytest.fixture
def exported(tiny_model, tmp_path):
    fewfit.export(tiny_model, tmp_path / "model.onnx")
    return tmp_path / "model.onnx"


def test_an_export_states_its_opset_and_survives_being_saved_again(exported):
    model = onnx.load(exported)
    about = {entry.key: json.loads(entry.value) for entry in model.metadata_props}
    assert about["opset"] == {"ai.onnx": OPSET}
    onnx.save(model, exported)
    assert fewfit.load(exported).classes == about["classes"]


def test_an_export_with_zeroed_weights_is_refused(exported):
    data = exported.read_bytes()
    weights = max((tensor.raw_data for tensor in onnx.load(exported).graph.initializer), key=len)
    exported.write_bytes(data.replace(weights, bytes(len(weights))))
    with pytest.raises(fewfit.InputError, match="damaged or changed"):
        fewfit.load(exported)
