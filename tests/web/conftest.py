import time
from contextlib import contextmanager

import pytest

NEW_COLOURS = {"red": (200, 50, 40), "blue": (40, 60, 200), "yellow": (230, 220, 40)}


@pytest.fixture
def saved(tiny_model, tmp_path):
    tiny_model.save(tmp_path / "model")
    return tmp_path / "model"


@pytest.fixture
def unlabelled(make_photos, tmp_path):
    """Two colours that the model knows, and one that it does not."""
    return make_photos(tmp_path / "new", count=6, seed=7, colours=NEW_COLOURS)


@pytest.fixture
def serving():
    """A client of the application in this process, once it has read its folder."""
    from fastapi.testclient import TestClient

    from fewfit.web.server import open_app

    @contextmanager
    def start(*arguments, **options):
        app = open_app(*arguments, device="cpu", **options)
        with TestClient(app, base_url="http://127.0.0.1:8000") as client:
            while (client.get("/state").json().get("labelling") or {}).get("is_busy"):
                time.sleep(0.02)
            yield client

    return start
