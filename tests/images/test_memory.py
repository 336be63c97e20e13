from pathlib import Path

import numpy as np
import pytest

from fewfit.errors import InputError
from fewfit.inputs.finding import find_images
from fewfit.inputs.labelled import read_labelled


def test_paths_images_and_arrays_take_labels_and_groups(photo):
    images = ["a.png", photo(), np.asarray(photo())]
    train = read_labelled(images, np.array([10, 2, 2]), ["p", None, float("nan")]).train
    assert train.sources[0] == Path("a.png")
    assert (train.classes, train.groups) == (("10", "2"), ("p", None, None))
    assert (train.subset([2, 0]) + train.subset([])).labels == ("2", "10")


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (None, "needs `labels`"),
        (["a"], "2 images but 1 labels"),
        (["a", None], "index 1 has no label"),
        ("ab", "must be a list"),
        (np.eye(2), "single value"),
    ],
)
def test_labels_that_do_not_match_the_images_are_refused(labels, message):
    with pytest.raises(InputError, match=message):
        read_labelled(["1.png", "2.png"], labels)


@pytest.mark.parametrize(
    ("shape", "count"),
    [
        ((9, 9), 1),
        ((9, 9, 3), 1),
        ((1, 9, 9), 1),
        ((5, 9, 9), 5),
        ((3, 9, 9, 3), 3),
        ((2, 3, 9, 9), 2),
    ],
)
def test_one_image_is_told_from_a_stack(shape, count):
    assert len(list(find_images(np.zeros(shape)))) == count


def test_an_array_that_could_be_either_is_settled_by_labels_or_refused():
    array = np.zeros((3, 9, 9))
    assert len(read_labelled(array, ["a", "b", "c"]).train) == 3
    assert len(list(find_images([array]))) == 1
    with pytest.raises(InputError, match="one colour image or 3 grey ones"):
        list(find_images(array))


def test_a_tensor_is_one_image_with_channels_first():
    import torch

    (found,) = find_images(torch.ones(3, 9, 9, dtype=torch.bfloat16, requires_grad=True))
    assert (found.shape, found.dtype) == ((3, 9, 9), np.float32)


def test_inputs_are_found_lazily_and_in_order(photo, tmp_path):
    found = find_images([photo(), b"bytes", tmp_path / "gone.jpg", tmp_path / "gone"])
    assert [next(found) for _ in range(3)] == [photo(), b"bytes", tmp_path / "gone.jpg"]
    with pytest.raises(InputError, match="gone does not exist"):
        next(found)
