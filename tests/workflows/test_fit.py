import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import fewfit
from fewfit.fitting import efforts
from fewfit.runtime.session import Graph


def test_fit_reports_an_estimate_and_leaves_the_photos_alone(cli, photos):
    before = sorted(photos.rglob("*"))
    result = cli("fit", photos, "-o", "model", "--json").json
    estimate = result["estimate"]
    assert 0.5 < estimate["low"] < estimate["accuracy"] == estimate["high"] == 1
    assert (result["classes"], result["images"]) == (["blue", "green", "red"], 15)
    assert (result["skipped"], result["settings"]["effort"]) == ([], "balanced")
    assert sorted(photos.rglob("*")) == before


def test_a_second_fit_embeds_only_the_added_image(
    cli, photos, make_photos, tiny_encoder, monkeypatch
):
    one_network = ("--effort", "fast", "--device", "cpu")
    cli("fit", photos, "-o", "model", *one_network)
    make_photos(photos, 1, seed=5, colours={"red": (200, 50, 40)})
    run, runs = Graph.run, []
    monkeypatch.setattr(
        Graph, "run", lambda *given, **named: runs.append(1) or run(*given, **named)
    )
    # Timing the network runs it too, on noise.
    monkeypatch.setattr("fewfit.cli.wording.images_a_second", lambda model: 1.0)
    result = cli("fit", photos, "-o", "model", *one_network, "--json").json
    assert (result["images"], result["embedded"], len(runs)) == (16, 1, 1)


def test_one_image_a_class_fits_with_no_estimate(cli, make_photos):
    photos = make_photos(Path("photos"), 1)
    assert cli("fit", photos, "-o", "model", "--json").json["estimate"] is None
    assert "No estimate can be made" in cli("fit", photos, "-o", "model").out
    assert fewfit.load("model").predict(photos) == ["blue", "green", "red"]


def test_a_class_of_one_is_learnt_and_named_as_untested(photos, make_photos):
    model = fewfit.fit(make_photos(photos, 1, colours={"white": (250, 250, 250)}))
    assert model.predict(photos / "white") == ["white"]
    assert "white" in model.record.notes[0]


def test_copies_do_not_flatter_the_estimate(make_photos):
    photos = make_photos(Path("photos"), 24, colours={"a": (128, 128, 128)})
    for number, path in enumerate(sorted(photos.glob("a/*"))):
        (folder := Path("copies", "xy"[number % 2])).mkdir(parents=True, exist_ok=True)
        shutil.copy(path, folder)
        shutil.copy(path, folder / f"again-{path.name}")
        Image.open(path).resize((96, 80)).save(folder / f"{path.stem}.jpg", quality=90)
    estimate = fewfit.fit("copies").estimate
    assert estimate.accuracy < 0.8
    assert estimate.high - estimate.low > 0.3


def test_the_test_split_is_scored_without_its_copies_and_never_learnt(cli, make_photos):
    for seed, split in enumerate(["train", "val", "test"]):
        make_photos(Path("data", split), 2, seed)
    Image.open("data/train/red/0-0.png").save("data/test/red/copy.jpg", quality=95)
    result = cli("fit", "data", "-o", "model", "--json").json
    assert (result["images"], result["test"]["images"], result["test"]["accuracy"]) == (12, 6, 1)


def test_a_test_split_of_other_classes_is_passed_over_unless_asked_for(cli, make_photos):
    make_photos(Path("data/train"), 2)
    make_photos(Path("data/test"), 2, colours={"white": (250, 250, 250)})
    for command in (["fit", "data", "-o", "model"], ["teach", "model", "data"]):
        finished = cli(*command, "--json")
        assert finished.json["test"] is None and "no test figure" in finished.err
    finished = cli("fit", "data", "-o", "model", "--test", "data/test")
    assert (finished.status, "matched by name" in finished.err) == (2, True)


def test_groups_that_span_classes_leave_every_class_familiar(photos, make_photos):
    paths = sorted(photos.glob("*/*"))
    model = fewfit.fit(paths, [p.parent.name for p in paths], groups=[p.stem for p in paths])
    assert {each.status for each in model.label(make_photos(Path("new"), 2, seed=1))} == {"ok"}
    new = sorted(Path("new").glob("*/*"))
    rows = [f"{p},{p.parent.name},{'0-0' if p.stem == '1-0' else 'other'}" for p in new]
    Path("new.csv").write_text("\n".join(["path,label,group", *rows]))
    assert len(fewfit.evaluate(model, "new.csv").labels) == 3


def test_an_unreadable_image_is_listed_and_skipped(cli, photos):
    (photos / "red/cut.png").write_bytes((photos / "red/0-0.png").read_bytes()[:200])
    finished = cli("fit", photos, "-o", "model", "--json")
    assert [Path(each["path"]).name for each in finished.json["skipped"]] == ["cut.png"]
    assert finished.json["images"] == 15
    assert "cut.png" in finished.err


def test_wrong_labels_and_copies_with_two_labels_are_named(cli, make_photos):
    photos = make_photos(Path("photos"), 12)
    (photos / "red/0-1.png").rename(photos / "blue/stray.png")
    shutil.copy(photos / "green/0-2.png", photos / "red/twin.png")
    result = cli("fit", photos, "-o", "model", "--json").json
    assert {Path(each["path"]).name for each in result["suspects"]} - {"twin.png"} == {"stray.png"}
    assert [sorted(each.values()) for each in result["conflicts"]] == [["green", "red"]]


def empty_class(photos):
    (photos / "pink").mkdir()


def unreadable_class(photos):
    empty_class(photos)
    (photos / "pink/a.jpg").write_text("text")


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (shutil.rmtree, "does not exist"),
        (lambda photos: [shutil.rmtree(each) for each in photos.iterdir()], "no images"),
        (lambda photos: [shutil.rmtree(photos / n) for n in ("red", "blue")], "only one class"),
        (empty_class, "pink"),
        (unreadable_class, "'pink' has no readable image"),
    ],
)
def test_bad_data_exits_with_2_and_names_the_cause(cli, photos, spoil, cause):
    spoil(photos)
    finished = cli("fit", photos, "-o", "model")
    assert (finished.status, finished.out, Path("model").exists()) == (2, "", False)
    assert cause in finished.err


@pytest.mark.parametrize(
    "option",
    [
        ("--effort", "huge"),
        ("--tune", "more"),
        ("--max-mb", "0.001"),
        ("--max-ms", "0.00001"),
        ("--time-limit", "-1"),
        ("--device", "cuda:99"),
    ],
)
def test_a_bad_option_exits_with_2(cli, photos, option):
    finished = cli("fit", photos, "-o", "model", *option)
    assert finished.status == 2
    assert option[0].strip("-") in finished.err


@pytest.mark.parametrize("output", ["photos", "photos/red/0-0.png", "."])
def test_the_output_never_replaces_the_users_files(cli, photos, output):
    assert cli("fit", photos, "-o", output).status == 2
    assert len(list(photos.glob("*/*.png"))) == 15


def test_paths_images_and_arrays_give_the_same_model(photos):
    paths = sorted(photos.glob("*/*"))
    labels, images = [path.parent.name for path in paths], [Image.open(path) for path in paths]
    expected = fewfit.fit(photos).predict_proba(paths)
    for data in (paths, images, np.stack(images)):
        np.testing.assert_allclose(
            fewfit.fit(data, labels).predict_proba(data), expected, atol=1e-5
        )


def test_integer_labels_come_back_as_integers_in_their_order(photos):
    paths, labels = sorted(photos.glob("*/*")), np.repeat([10, 2, 1], 5)
    fewfit.fit(paths, labels).save("model")
    model = fewfit.load("model")
    assert (model.classes, model.predict(paths)) == ([1, 2, 10], labels.tolist())


def test_classes_that_differ_only_by_mirroring_are_told_apart():
    random = np.random.default_rng(0)
    ramps = np.linspace(30, 220, 32) + random.normal(0, 20, (12, 32, 32))
    left = list(ramps.clip(0, 255).astype(np.uint8))
    right = [image[:, ::-1] for image in left]
    model = fewfit.fit(left[:4] + right[4:8], ["left"] * 4 + ["right"] * 4)
    assert model.predict(left[8:] + right[8:]) == ["left"] * 4 + ["right"] * 4


def test_a_narrow_16_bit_range_is_learnt_and_kept_for_prediction():
    random = np.random.default_rng(0)
    dim, bright = (list(random.integers(v, v + 150, (6, 24, 24), np.uint16)) for v in (291, 544))
    fewfit.fit(dim[:4] + bright[:4], ["dim"] * 4 + ["bright"] * 4).save("model")
    assert fewfit.load("model").predict([dim[5], bright[5]]) == ["dim", "bright"]


@pytest.mark.parametrize(
    ("effort", "images", "limits", "expected"),
    [
        ("balanced", 50, {}, [efforts.MOBILE, efforts.CAPTIONED, efforts.BASE]),
        ("balanced", 50, {"max_mb": 40}, [efforts.SMALL]),
        ("balanced", 10**7, {}, [efforts.MOBILE]),
        ("fast", 50, {}, [efforts.MOBILE]),
        ("best", 50, {}, [efforts.MOBILE, efforts.CAPTIONED, efforts.BASE]),
        ("best", 50, {"seconds": 0.001}, [efforts.MOBILE]),
    ],
)
def test_an_effort_takes_the_best_network_within_the_limits(
    monkeypatch, tiny_encoder, effort, images, limits, expected
):
    asked = []
    monkeypatch.setattr(efforts, "prepare_encoder", lambda n, **_: asked.append(n) or tiny_encoder)
    efforts.choose_networks(effort, images, efforts.Limits(**limits), "cpu", "auto")
    assert asked == [network.name for network in expected]


def test_the_demo_runs_twice_in_one_folder(cli):
    assert cli("demo", "--json").json["evaluate"]["accuracy"] > 0.4
    assert "Try next" in cli("demo").out


def test_help_imports_nothing_heavy():
    program = "import sys, fewfit.cli; print(*{'numpy', 'pydantic', 'PIL'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program]).strip() == b""
