import csv
import pickle
import shutil

import pytest

import fewfit
from fewfit.backbones.loading import load_backbone, save_backbone
from fewfit.comparison import scheduling, sweep
from fewfit.comparison.networks import as_networks
from fewfit.comparison.probe import probe
from fewfit.comparison.reading import probe_task
from fewfit.comparison.trial import TrialSettings
from fewfit.errors import InputError
from fewfit.inputs.labelled import read_labelled
from fewfit.workflows.compare import compare

CLOSE_COLOURS = {"a": (100, 100, 100), "b": (104, 100, 100), "c": (100, 104, 100)}


def read_csv(path):
    with open(path, encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_the_probe_gives_the_estimate_and_the_size_of_a_fit(make_photos, tmp_path, tiny_encoder):
    photos = make_photos(tmp_path / "photos", count=8, colours=CLOSE_COLOURS)
    (row,) = compare(photos, backbone=tiny_encoder, seed=3, device="cpu").rows
    model = fewfit.fit(photos, backbone=tiny_encoder, seed=3, device="cpu")
    assert 0 < row.accuracy < 1
    assert (row.accuracy, row.low) == pytest.approx((model.estimate.accuracy, model.estimate.low))
    assert model.record.embedded == 0
    assert row.size_mb == pytest.approx(model.size_mb, abs=0.006)
    assert row.density == pytest.approx(row.accuracy / (3 * (tiny_encoder.width + 1)))


def test_the_command_goes_on_past_networks_that_cannot_be_had(cli, photos, tmp_path):
    run = tmp_path / "<b>run"
    run.mkdir()
    save_backbone(load_backbone("conv4", size=16, pretrained=False), run)
    (photos / "red" / "broken.png").write_text("no image")
    names = ["--backbone", "conv4", "--backbone", run, "--backbone", f"conv4={tmp_path}/none.pth"]
    found = cli("compare", photos, "-o", tmp_path / "out", *names, "--json").json
    assert found["recommended"] == str(run)
    assert found["datasets"][0]["skipped"][0]["path"].endswith("broken.png")
    scored, unavailable, failed = read_csv(tmp_path / "out" / "results.csv")
    for column in ["accuracy", "parameters", "density", "train_seconds", "size_mb", "latency_ms"]:
        assert float(scored[column]) > 0
    assert (unavailable["status"], unavailable["accuracy"]) == ("unavailable", "")
    assert failed["status"] == "failed"
    page = (tmp_path / "out" / "report.html").read_text("utf-8")
    assert "&lt;b&gt;run" in page and "<b>run" not in page
    assert page.count("<figure") == 3 and "://" not in page


def test_with_no_network_to_score_the_command_fails(cli, photos, tmp_path):
    finished = cli("compare", photos, "-o", tmp_path / "out", "--backbone", "conv4")
    assert finished.status == 2 and "no published weights" in finished.err


def test_a_limit_that_the_shortlist_cannot_meet_downloads_nothing(cli, photos, tmp_path):
    finished = cli("compare", photos, "-o", tmp_path / "out", "--max-mb", 1)
    assert finished.status == 0 and "No network meets --max-mb 1" in finished.out
    assert {row["status"] for row in read_csv(tmp_path / "out" / "results.csv")} == {"over limit"}


def test_an_interrupted_sweep_resumes(photos, tmp_path, seeing, blind, trials_run, monkeypatch):
    watched = sweep.run_trial

    def interrupted(*trial):
        if trials_run:
            raise KeyboardInterrupt
        return watched(*trial)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(sweep, "run_trial", interrupted)
        compare(photos, tmp_path / "out", backbone=[seeing, blind])
    assert compare(photos, tmp_path / "out", backbone=[seeing, blind]).recommended == "seeing"
    assert sorted(network.name for _, network, _ in trials_run) == ["blind", "seeing"]


def test_stored_trials_never_outlive_their_images_or_weights(
    photos, tmp_path, trials_run, monkeypatch
):
    monkeypatch.setattr("fewfit.report.comparison.page.render", lambda _: "")
    run = tmp_path / "run"

    def trials_so_far():
        compare(photos, tmp_path / "out", backbone=run)
        return len(trials_run)

    save_backbone(load_backbone("conv4", size=16, pretrained=False), run)
    assert [trials_so_far(), trials_so_far()] == [1, 1]
    shutil.copy(photos / "red" / "0-0.png", photos / "blue" / "0-0.png")
    assert trials_so_far() == 2
    save_backbone(load_backbone("conv4", size=16, pretrained=False), run)
    assert trials_so_far() == 3
    for file in (tmp_path / "out" / "trials").iterdir():
        file.write_text("{")
    assert trials_so_far() == 4


def test_a_failed_trial_does_not_end_the_sweep(photos, seeing, blind, monkeypatch):
    run_trial = sweep.run_trial

    def failing(task, network, settings):
        if network.name == "seeing":
            raise MemoryError
        return run_trial(task, network, settings)

    monkeypatch.setattr(sweep, "run_trial", failing)
    rows = compare(photos, backbone=[seeing, blind]).rows
    assert {row.backbone: row.status for row in rows} == {"blind": "ok", "seeing": "failed"}


def test_a_clear_loser_meets_only_a_sample(
    make_photos, tmp_path, seeing, blind, trials_run, monkeypatch
):
    monkeypatch.setattr(scheduling, "SAMPLE_IMAGES", 15)
    best, worst = compare(make_photos(tmp_path, count=13), backbone=[seeing, blind]).rows
    assert (best.status, best.images, worst.status, worst.images) == ("ok", 39, "dropped", 15)
    assert [len(task) for task, network, _ in trials_run if network.name == "blind"] == [15]


def test_data_sets_count_alike_in_the_average(make_photos, photos, tmp_path, seeing):
    hard = make_photos(tmp_path / "other" / "photos", count=9, colours=CLOSE_COLOURS)
    comparison = compare([photos, hard], backbone=seeing, per_class=8)
    assert list(comparison.tables) == ["average", "photos (1)", "photos (2)"]
    mean, first, second = comparison.rows
    assert (first.images, second.images) == (18, 24) and first.accuracy > second.accuracy
    assert mean.accuracy == pytest.approx((first.accuracy + second.accuracy) / 2)


def test_a_trial_can_be_sent_to_another_process(photos, seeing, trials_run):
    (row,) = compare(photos, backbone=seeing).rows
    function, trial = pickle.loads(pickle.dumps((sweep.probe, trials_run[0])))
    assert function(*trial).measurements[0].hits == tuple(row.hits[0])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"protocol": "guess"}, "Unknown protocol"),
        ({"epochs": 3}, "--protocol finetune"),
        ({"protocol": "finetune", "rates": [0]}, "--rate"),
        ({"protocol": "finetune", "tune": "lora"}, "head or full"),
        ({"max_mb": -1}, "--max-mb"),
    ],
)
def test_faulty_options_are_refused(photos, seeing, options, message):
    with pytest.raises(InputError, match=message):
        compare(photos, backbone=seeing, **options)


def test_one_image_a_class_is_too_few(make_photos, tmp_path, seeing):
    with pytest.raises(InputError, match="two different images"):
        compare(make_photos(tmp_path, count=1), backbone=seeing)


def test_nothing_is_written_among_the_users_files(photos, tmp_path, seeing):
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes" / "results.csv").write_text("mine")
    with pytest.raises(InputError, match="inside the data"):
        compare(photos, photos / "out", backbone=seeing)
    with pytest.raises(InputError, match="left as it is"):
        compare(photos, tmp_path / "notes", backbone=seeing)


def test_uneven_classes_and_groups_are_weighed_as_fit_weighs_them(
    make_photos, tmp_path, tiny_encoder
):
    photos = make_photos(tmp_path / "photos", count=12, colours=CLOSE_COLOURS)
    files = [*sorted(photos.glob("[ab]/*")), *sorted(photos.glob("c/*"))[:4]]
    rows = [f"{file},{file.parent.name},{number // 2}" for number, file in enumerate(files)]
    (table := tmp_path / "labels.csv").write_text("\n".join(["path,kind,group", *rows]))
    options = {"backbone": tiny_encoder, "device": "cpu", "label_column": "kind"}
    comparison, estimate = compare(table, **options), fewfit.fit(table, **options).estimate
    (row,) = comparison.rows
    assert comparison.balanced and estimate.balanced and row.images == 28
    assert (row.accuracy, row.low) == pytest.approx((estimate.accuracy, estimate.low))
    assert "--label-column kind" in comparison.command


def test_the_network_is_timed_even_when_its_features_are_cached(photos, tiny_encoder, monkeypatch):
    compare(photos, backbone=tiny_encoder, device="cpu")
    engine, calls = type(tiny_encoder.engine("cpu")), []
    run = engine.__call__
    monkeypatch.setattr(
        engine, "__call__", lambda *given, **how: calls.append(1) or run(*given, **how)
    )
    task = probe_task("photos", read_labelled(photos), seed=0)
    probe(task, as_networks([tiny_encoder])[0], TrialSettings())
    assert len(calls) > 4


def test_the_next_command_replaces_no_model(photos, seeing, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "model-seeing").mkdir()
    assert " -o model-seeing-2 " in compare(photos, backbone=seeing).command
