import csv
from itertools import islice
from pathlib import Path

import numpy as np
import pytest

import fewfit
from fewfit.workflows import predict

CLASSES = ["probability:blue", "probability:green", "probability:red"]


@pytest.fixture
def new(make_photos):
    folder = make_photos(Path("new"), 2, seed=1)
    (folder / "broken.jpg").write_text("no")
    return folder


def test_probabilities_have_a_column_each_also_after_an_interruption(
    cli, model, new, tiny_model, monkeypatch
):
    def interrupted(predictions, *_):
        list(islice(predictions, 4))
        raise KeyboardInterrupt

    words = ("predict", model, new, "-o", "labels.csv", "--probabilities")
    with monkeypatch.context() as patch:
        patch.setattr(predict, "write_predictions", interrupted)
        cli(*words)
    assert "after the 4 rows" in cli(*words).err
    rows = list(csv.DictReader(Path("labels.csv").read_text().splitlines()))
    assert list(rows[0])[5:] == [*CLASSES, "check"]
    assert [[row[name] for name in CLASSES] for row in rows if not row["label"]] == [["", "", ""]]
    read = [row for row in rows if row["label"]]
    np.testing.assert_allclose(
        [[float(row[name]) for name in CLASSES] for row in read],
        tiny_model.predict_proba([row["path"] for row in read]),
        rtol=1e-3,
    )
    assert cli(*words[:-1]).status == 0


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_predictions_convert_to_a_frame(tiny_model, new, library):
    pytest.importorskip(library)
    frame = getattr(fewfit.predict(tiny_model, new), f"to_{library}")(probabilities=True)
    assert list(frame.columns) == ["path", "label", "confidence", "status", "reason", *CLASSES]
    assert list(frame["status"]) == [each.status for each in tiny_model.label(new)]
