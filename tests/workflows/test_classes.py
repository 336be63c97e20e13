import pytest

import fewfit
from fewfit.workflows.classes import edit_classes


@pytest.fixture
def saved(tiny_model, tmp_path):
    tiny_model.save(tmp_path / "model")
    return tmp_path / "model"


@pytest.mark.parametrize(
    ("arguments", "counts", "for_red"),
    [
        (("--rename", "red=Red"), {"Red": 5, "blue": 5, "green": 5}, "Red"),
        (
            ("--rename", "red=blue", "--rename", "blue=red"),
            {"blue": 5, "green": 5, "red": 5},
            "blue",
        ),
        (("--merge", "red=green", "--rename", "green=a=b"), {"a=b": 10, "blue": 5}, "a=b"),
        (("--remove", "blue"), {"green": 5, "red": 5}, "red"),
    ],
)
def test_classes_are_edited_without_the_photos(
    cli, saved, make_photos, tmp_path, arguments, counts, for_red
):
    assert cli("classes", saved, *arguments).status == 0
    assert cli("classes", saved, "--json").json["classes"] == counts
    red = make_photos(tmp_path / "new", count=1, seed=4) / "red" / "4-0.png"
    assert fewfit.load(saved).predict(red) == [for_red]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--rename", "pink=rose"), "no class 'pink'"),
        (("--rename", "red=blue"), "--merge red=blue"),
        (("--rename", "red=Blue"), "differ only in case"),
        (("--rename", "red"), "needs an ="),
        (("--merge", "red=pink"), "cannot be merged"),
        (("--remove", "red", "--rename", "red=rose"), "changed twice"),
        (("--remove", "red", "--remove", "blue"), "two classes"),
    ],
)
def test_a_bad_edit_is_named_and_changes_nothing(cli, saved, arguments, message):
    finished = cli("classes", saved, *arguments)
    assert finished.status == 2 and message in finished.err
    assert fewfit.load(saved).classes == ["blue", "green", "red"]


def test_the_class_to_catch_follows_its_name(tiny_encoder, make_photos, tmp_path):
    model = fewfit.fit(make_photos(tmp_path), backbone=tiny_encoder, positive="red", device="cpu")
    assert edit_classes(model, rename={"red": "faulty"}).settings["positive"] == "faulty"
    assert edit_classes(model, remove=["red"]).decision is None
