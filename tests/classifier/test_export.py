import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import torch

import fewfit
from fewfit.classifier import onnx_file
from fewfit.images.decode import decode
from fewfit.workflows import export as workflow


@pytest.fixture(scope="module")
def photos(make_photos, tmp_path_factory):
    return make_photos(tmp_path_factory.mktemp("photos"), 3)


@pytest.fixture(scope="module")
def both(photos, tiny_encoder, tiny_transformer):
    return fewfit.fit(photos, backbone=[tiny_transformer, tiny_encoder], device="cpu")


@pytest.mark.parametrize("int8", [False, True])
def test_an_export_agrees_at_any_batch_size_whatever_the_batch_mates(both, photos, tmp_path, int8):
    fewfit.export(both, tmp_path / "model.onnx", int8=int8)
    assert [path.name for path in tmp_path.iterdir()] == ["model.onnx"]
    onnx.checker.check_model(tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    pixels = np.stack([decode(path, both.preprocessing) for path in sorted(photos.glob("*/*"))])
    together, unfamiliarity = session.run(None, {"image": pixels})
    apart = [session.run(None, {"image": image[None]})[0][0] for image in pixels]
    np.testing.assert_allclose(together, apart, atol=1e-5)
    np.testing.assert_allclose(together, both.predict_proba(photos), atol=0.03)
    expected = [prediction.unfamiliarity for prediction in both.label(photos)]
    np.testing.assert_allclose(unfamiliarity, expected, atol=0.01)


def test_a_module_that_freezes_its_batch_size_still_exports_for_any(photos, tmp_path):
    class Frozen(torch.nn.Module):
        def forward(self, images):
            return images.mean((2, 3)).reshape(len(images), -1)

    fewfit.export(fewfit.fit(photos, backbone=Frozen(), size=16), tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    assert session.run(None, {"image": np.zeros((4, 16, 16, 3), np.uint8)})[0].shape == (4, 3)


def test_int8_is_smaller(both, tmp_path):
    small, full = (fewfit.export(both, tmp_path / "m.onnx", int8=flag) for flag in (True, False))
    assert small.size_mb < 0.7 * full.size_mb


def test_an_export_that_disagrees_leaves_no_file(tiny_model, tmp_path, monkeypatch):
    monkeypatch.setattr(onnx_file, "EPSILON", 1e6)
    with pytest.raises(fewfit.FewfitError, match="disagrees"):
        fewfit.export(tiny_model, tmp_path / "model.onnx")
    assert not list(tmp_path.iterdir())


def test_a_check_on_no_readable_image_is_refused(tiny_model, photos, tmp_path, cli):
    tiny_model.save(tmp_path / "model")
    (tmp_path / "empty").mkdir()
    command = ("export", tmp_path / "model", "-o", tmp_path / "model.onnx", "--json")
    for place in ("empty", "mistyped.jpg"):
        assert "no readable image" in cli(*command, "--check", tmp_path / place).err
    assert not (tmp_path / "model.onnx").exists()
    assert cli(*command, "--check", photos).json["images"] == cli(*command).json["images"] + 9


def test_the_command_says_how_many_labels_changed(cli, monkeypatch):
    for same, ending in {1.0: "on average.", 0.975: "It gives 5 of them another label."}.items():
        done = workflow.Export(9.0, 200, same, 0.01, 0.1)
        monkeypatch.setattr(workflow, "export", lambda *_, done=done, **__: done)
        assert cli("export", "model", "-o", "model.onnx").out.strip().endswith(ending)


def test_someone_elses_file_is_neither_replaced_nor_run(tiny_model, photos, tmp_path, cli):
    theirs = tmp_path / "theirs.onnx"
    theirs.write_text("not ours")
    with pytest.raises(fewfit.InputError, match="left as it is"):
        fewfit.export(tiny_model, theirs)
    assert theirs.read_text() == "not ours"
    assert cli("predict", theirs, photos).status == 2


def test_a_file_cannot_take_its_weights_from_another(tiny_model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    proto = onnx_file.build_model(tiny_model, int8=[False])
    onnx.save(proto, "model.onnx", save_as_external_data=True, location="other.bin")
    with pytest.raises(fewfit.InputError, match="damaged"):
        fewfit.load("model.onnx")


def test_the_commands_run_an_export_without_torch(tiny_model, make_photos, tmp_path):
    fewfit.export(tiny_model, tmp_path / "model.onnx")
    new = make_photos(tmp_path / "new", 2, seed=3)
    program = "import sys; sys.modules['torch'] = None; from fewfit.cli import main; main()"
    command = [sys.executable, "-c", program, "evaluate", tmp_path / "model.onnx", new, "--json"]
    assert json.loads(subprocess.check_output(command))["accuracy"] == 1


def test_the_manuals_lines_use_an_export_alone(tiny_model, photos, tmp_path, monkeypatch, capsys):
    manual = (Path(__file__).parents[2] / "docs/export.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    fewfit.export(tiny_model, "model.onnx")
    photo = Path("photo.jpg")
    photo.write_bytes(next(photos.glob("red/*")).read_bytes())
    exec(re.search(r"```python\n(import json.*?)```", manual, re.DOTALL)[1], {})
    label, confidence, _ = capsys.readouterr().out.split()
    assert label == "red"
    assert float(confidence) == pytest.approx(tiny_model.predict_proba(photo).max(), abs=1e-4)
