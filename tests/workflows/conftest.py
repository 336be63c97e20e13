import pytest


@pytest.fixture(autouse=True)
def tiny_default(monkeypatch, tiny_encoder, tmp_path):
    """Every network's name gives the tiny one, and commands run in a folder of their own."""
    monkeypatch.setattr("fewfit.fitting.efforts.prepare_encoder", lambda *_, **__: tiny_encoder)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def photos(make_photos, tmp_path):
    return make_photos(tmp_path / "photos").relative_to(tmp_path)


@pytest.fixture
def model(tiny_model):
    tiny_model.save("model")
    return "model"
