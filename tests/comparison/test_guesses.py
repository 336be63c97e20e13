from dataclasses import replace

import pytest

from fewfit import InputError
from fewfit.comparison.reading import finetune_task, probe_task
from fewfit.inputs.labelled import read_labelled


@pytest.mark.parametrize("as_task", [probe_task, finetune_task])
def test_no_network_learns_from_or_is_scored_on_a_models_guesses(as_task, make_photos, tmp_path):
    data = read_labelled(make_photos(tmp_path / "photos", 8))
    paths, labels = list(map(str, data.train.sources)), data.train.labels
    task = as_task("photos", replace(data, guesses=dict.fromkeys(paths[::4], True)), 0)
    assert set(map(str, task.images.sources)) == set(paths) - set(paths[::4])
    assert "left out" in task.notes[0]

    one_class = {path: True for path, label in zip(paths, labels, strict=True) if label == "red"}
    with pytest.raises(InputError, match="every label of red"):
        as_task("photos", replace(data, guesses=one_class), 0)
