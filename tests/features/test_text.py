"""The text tower of SigLIP 2 weights that the user gives as a file."""

from dataclasses import replace

import numpy as np
import pytest
from lineups import use_tiny_networks
from safetensors.numpy import save_file

import fewfit
from fewfit.backbones.catalogue import SIGLIP
from fewfit.errors import WeightsUnavailableError
from fewfit.features import text
from fewfit.features.encoder import Encoder

TABLE = "text_model.embeddings.token_embedding.weight"


@pytest.fixture
def from_file(tiny_encoder, tmp_path, monkeypatch):
    def offline(*_):
        raise WeightsUnavailableError("There is no connection.")

    monkeypatch.setattr(text, "hub_file", offline)
    monkeypatch.setattr(text, "published_file", offline)
    save_file({TABLE: np.zeros(1)}, file := tmp_path / "model.safetensors")
    spec = tiny_encoder.record.spec.model_copy(update={"name": f"{SIGLIP.name}={file.name}"})
    record = tiny_encoder.record.model_copy(update={"spec": spec})
    return Encoder(record, tiny_encoder.files, source=file)


def test_names_count_and_outlast_saving(from_file, make_photos, tmp_path, monkeypatch):
    use_tiny_networks(monkeypatch, from_file)
    monkeypatch.setattr("fewfit.fitting.efforts.prepare_encoder", lambda given, **_: given)
    fewfit.fit(make_photos(tmp_path / "photos", 2), backbone=from_file, output=tmp_path / "model")
    taught = fewfit.teach(tmp_path / "model", make_photos(tmp_path / "more", 1, seed=1))
    assert taught.head.names.trust > 0


def test_each_file_has_its_own_vectors(from_file, tmp_path, monkeypatch):
    monkeypatch.setattr(text, "_tower", lambda file: lambda _: np.full(768, len(file.name), "f4"))
    (other := tmp_path / "other").touch()
    for encoder in from_file, replace(from_file, source=other):
        assert text.embed_texts(["cat"], [encoder])[0, 0] == len(encoder.source.name)


@pytest.mark.parametrize(
    ("key", "remedy"), [(TABLE, "put tokenizer.model"), ("x", "no text tower")]
)
def test_with_no_tower_at_hand_a_fit_says_so(from_file, make_photos, tmp_path, caplog, key, remedy):
    save_file({key: np.zeros(1)}, from_file.source)
    model = fewfit.fit(make_photos(tmp_path / "photos", 2), backbone=from_file)
    assert model.head.names is None and remedy in caplog.text
