import csv
import json
import os
import shutil
import signal
import socket
import sys
import time
from dataclasses import asdict
from itertools import count, islice
from pathlib import Path

import numpy as np
import psutil
import pytest
from PIL import Image

import fewfit
from fewfit import FewfitError, InputError
from fewfit.cluster.connection import connected
from fewfit.comparison import store
from fewfit.hardware import cores
from fewfit.runtime.journal import Journal

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="a cluster of two needs Linux")


@pytest.fixture(scope="module")
def folder(tiny_model, make_photos, tmp_path_factory):
    """A model, 120 photos and one broken file."""
    folder = tmp_path_factory.mktemp("work")
    tiny_model.save(folder / "model")
    make_photos(folder / "photos", count=40, seed=1)
    (folder / "photos" / "green" / "broken.jpg").write_text("not a picture")
    make_photos(folder / "few", count=6, seed=2)
    return folder


@pytest.fixture(autouse=True)
def _in_folder(cluster, folder, monkeypatch):
    """The workers started elsewhere, so relative paths mean nothing to them."""
    monkeypatch.chdir(folder)
    monkeypatch.setattr("gc.collect", lambda: 0)
    monkeypatch.setattr("fewfit.report.comparison.page.render", lambda _: "")


def values(predictions):
    return [(one.path, one.label, one.confidence, one.status, one.reason) for one in predictions]


def scores(folder):
    with open(folder / "results.csv") as file:
        names = "backbone", "status", "accuracy", "low", "high", "parameters"
        return sorted([row[name] for name in names] for row in csv.DictReader(file))


def test_what_is_no_address_starts_no_cluster(apart, cli, monkeypatch):
    monkeypatch.setenv("RAY_ADDRESS", "local")
    for address in ("local", "", "auto", "ray://127.0.0.1:1", "127.0.0.1:99999"):
        finished = cli("predict", "model", "few", "--ray", address)
        assert (finished.status, finished.out) == (2, "") and "HOST:PORT" in finished.err


def test_an_address_where_nothing_listens_is_an_error(apart, cli, tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        finished = cli("compare", "few", "-o", tmp_path / "out", "--ray", address)
    assert finished.status == 2 and f"Cannot join the Ray cluster at {address}" in finished.err


def test_a_missing_extra_names_its_install_command(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    finished = cli("predict", "model", "few", "--ray", "auto")
    assert finished.status == 2 and 'pip install "fewfit[ray]"' in finished.err


def test_a_killed_worker_changes_nothing_on_standard_output(apart, cli):
    import ray

    handler = signal.getsignal(signal.SIGTERM)
    with apart.killing_a_worker():
        there = cli("predict", "model", "photos", "--ray", apart.address)
    assert there.status == 0 and there.out == cli("predict", "model", "photos").out
    assert there.out.count("\n") == 122 and there.out.count("unreadable") == 1
    assert "A worker died" in there.err
    assert not ray.is_initialized() and signal.getsignal(signal.SIGTERM) == handler


def test_a_sweep_gives_one_machines_results_with_a_killed_worker(
    joined, cli, tiny_encoder, tiny_transformer, tmp_path, monkeypatch
):
    options = {"data": ["few", "photos"], "backbone": [tiny_encoder, tiny_transformer]}
    here = fewfit.compare(output=tmp_path / "here", **options)
    monkeypatch.setattr("fewfit.comparison.sweep.probe", None)  # no trial can run here
    with joined.killing_a_worker():
        there = fewfit.compare(output=tmp_path / "there", ray=joined.address, **options)
    assert scores(tmp_path / "there") == scores(tmp_path / "here")
    assert {row.status for row in there.rows} == {"ok"}
    assert "Ray" in there.notes[-1] and not here.notes
    stored = fewfit.compare(output=tmp_path / "there", **options)
    assert scores(tmp_path / "there") == scores(tmp_path / "here") and stored.notes == there.notes


def test_the_cluster_listens_on_loopback_only(joined):
    sockets = [one for process in joined.processes() for one in process.net_connections()]
    hosts = {one.laddr.ip.removeprefix("::ffff:") for one in sockets}
    assert hosts and hosts <= {"127.0.0.1", "::1"}


def test_a_callers_own_connection_is_used_and_left_open(joined, tiny_model):
    import ray

    assert values(fewfit.predict(tiny_model, "few", ray="auto")) == values(tiny_model.label("few"))
    assert ray.is_initialized()
    with pytest.raises(InputError, match="has joined the Ray cluster"):
        next(fewfit.predict(tiny_model, "few", ray="127.0.0.1:1"))


def test_zips_arrays_and_missing_files_give_one_machines_predictions(joined, tiny_model, tmp_path):
    archive = os.path.relpath(shutil.make_archive(tmp_path / "few", "zip", "few"))
    file = Path("few/red/2-0.png")
    (tmp_path / "cut.png").write_bytes(file.read_bytes()[:200])
    with Image.open(file) as image, Image.open(tmp_path / "cut.png") as cut:
        images = [archive, image, cut, np.array(image), file.read_bytes(), "gone.jpg"]
        there = list(fewfit.predict(tiny_model, images, ray="auto"))
        here = tiny_model.label(images)
    assert [row[:4] for row in values(there)] == [row[:4] for row in values(here)]
    assert there[-5].source is image and there[-1].reason == "no such file"
    assert np.array_equal(there[0].probabilities, here[0].probabilities)


def test_joint_labels_and_exported_files_are_the_same_too(joined, cli, tmp_path):
    fewfit.export("model", tmp_path / "model.onnx")
    for arguments in (["model", "photos", "--joint"], [tmp_path / "model.onnx", "photos"]):
        here = cli("predict", *arguments, "--json").json
        assert cli("predict", *arguments, "--json", "--ray", "auto").json == here


def test_an_interrupted_table_is_resumed_on_the_cluster(joined, cli, tiny_model, tmp_path):
    table, files = tmp_path / "labels.csv", [one.source for one in tiny_model.label("photos")]
    list(Journal(Path("model/model.json"), table, False).resume(tiny_model.stream, files[:50]))
    finished = cli("predict", "model", "photos", "-o", table, "--ray", "auto")
    assert "after the 50 rows" in finished.err
    assert table.read_text() == cli("predict", "model", "photos").out


def test_a_fit_gives_one_machines_model(joined, cli, tiny_encoder, tmp_path, monkeypatch):
    here = fewfit.fit("photos", backbone=tiny_encoder)
    monkeypatch.setattr("fewfit.fitting.embedding.encode", None)  # nothing can be embedded here
    monkeypatch.setattr("fewfit.fitting.efforts.prepare_encoder", lambda *_, **__: tiny_encoder)
    options = "--backbone", "tiny", "--ray", joined.address, "--json"
    there = cli("fit", "photos", "-o", tmp_path / "model", *options).json
    model = fewfit.load(tmp_path / "model")
    assert np.array_equal(model.training_set.features, here.training_set.features)
    assert model.estimate == here.estimate and there["embedded"] == 120
    assert there["skipped"] == [asdict(skipped) for skipped in here.record.skipped] != []


def test_a_path_that_workers_cannot_see_ends_the_job(joined, tiny_model, tiny_encoder):
    only_here = "/proc/self/cwd/few"
    with pytest.raises(InputError, match=f"cannot see {only_here}/blue"):
        list(fewfit.predict(tiny_model, only_here, ray="auto"))
    with pytest.raises(InputError, match=f"^The Ray worker .* cannot see {only_here}/blue"):
        fewfit.compare(only_here, backbone=tiny_encoder, ray="auto")
    with pytest.raises(InputError, match=f"cannot see {only_here}/blue"):
        fewfit.fit(only_here, backbone=tiny_encoder, ray="auto")


def test_another_file_at_the_same_path_is_refused(tmp_path):
    from fewfit.cluster.images import Parcel

    (tmp_path / "a.png").write_text("one")
    parcel = Parcel([tmp_path / "a.png"])
    (tmp_path / "a.png").write_text("another")
    with pytest.raises(InputError, match="another size or time"):
        parcel.open()


def test_only_this_machine_may_call_an_image_unreadable(joined, tiny_model):
    from fewfit.cluster.images import stream_on

    files = [Path("few/red/2-0.png")]
    with connected("auto", "cpu") as cluster, pytest.raises(InputError, match="this machine can"):
        list(stream_on(cluster, lambda _: [None], files, tiny_model.preprocessing, None))


def test_a_worker_with_another_version_is_refused(joined, tiny_model, monkeypatch):
    monkeypatch.setattr("fewfit.cluster.transport.version", lambda _: "9.9")
    with pytest.raises(InputError, match=r"has fewfit \d.*, and this machine has 9\.9"):
        list(fewfit.predict(tiny_model, "few", ray="auto"))


def test_the_map_is_ordered_and_lazy_and_opens_a_shared_value_once_a_worker(joined):
    def call(seen, number):
        time.sleep(0.1 * (number % 2))
        seen.append(number)
        return os.getpid(), len(seen), cores(), os.environ["OMP_NUM_THREADS"]

    numbers = count()
    with connected("auto", "cpu") as cluster:
        shared = cluster.share([])
        outcomes = cluster.map(call, ((number, (shared, number)) for number in numbers))
        tags, results = zip(*islice(outcomes, 12), strict=True)
        outcomes.close()
    assert tags == tuple(range(12)) and next(numbers) <= 12 + 6
    assert sum(calls == 1 for _, calls, *_ in results) <= len({pid for pid, *_ in results}) < 12
    assert {result[2:] for result in results} == {(1, "1")}


def test_a_call_that_fails_or_always_kills_its_worker_spares_the_rest(joined, monkeypatch):
    monkeypatch.setattr("fewfit.cluster.transport._RETRIES", 0)
    calls = {"dies": lambda: os._exit(1), "raises": lambda: 1 / 0, "works": lambda: 7}
    with connected("auto", "cpu") as cluster:
        tagged = ((name, (call,)) for name, call in calls.items())
        outcomes = dict(cluster.map(lambda call: call(), tagged, in_order=False))
    assert type(outcomes["dies"]) is FewfitError and "Ray gave up" in str(outcomes["dies"])
    assert isinstance(outcomes["raises"], ZeroDivisionError) and outcomes["works"] == 7


def test_a_worker_that_is_stopped_half_way_takes_no_further_call(joined, tmp_path):
    from fewfit.cluster.transport import Cluster

    started = tmp_path / "started"

    def work(is_slow):
        if is_slow:
            started.symlink_to(str(os.getpid()))
            time.sleep(600)

    outcomes = Cluster("cpu").map(work, [(None, (True,)), (None, (False,))], in_order=False)
    next(outcomes)
    deadline = time.monotonic() + 120
    while not started.is_symlink() and time.monotonic() < deadline:
        time.sleep(0.05)
    worker = psutil.Process(int(started.readlink().name))
    outcomes.close()
    assert not psutil.wait_procs([worker], timeout=60)[1]


def test_each_fine_tuning_trial_is_stored_as_it_ends(joined, cli, tmp_path, monkeypatch):
    from fewfit.backbones.loading import load_backbone, save_backbone

    save_backbone(load_backbone("conv4", size=16, pretrained=False), Path("run"))
    command = "compare", "few", "--backbone", "run", "--protocol", "finetune", "--epochs", 1
    command += "--rate", 1e-3
    cli(*command, "-o", tmp_path / "here")
    put = store.Store.put

    def interrupted(self, key, record):
        put(self, key, record)
        if hasattr(record, "measurements"):
            raise OSError("interrupted")

    with monkeypatch.context() as patch:
        patch.setattr(store.Store, "put", interrupted)
        assert cli(*command, "-o", tmp_path / "there", "--ray", "auto").status == 1
    finished = cli(*command, "-o", tmp_path / "there", "--ray", "auto", "--json")
    assert "Trials to run: 1 (1 are stored)" in finished.err and json.loads(finished.out)
    assert scores(tmp_path / "there") == scores(tmp_path / "here")


def test_a_lost_machine_costs_no_row_and_repeats_none(joined, tiny_model):
    """It leaves the cluster with one node."""
    predictions = fewfit.predict(tiny_model, ["photos"] * 4, ray="auto")
    first = list(islice(predictions, 70))
    joined.nodes.remove_node(next(iter(joined.nodes.worker_nodes)), allow_graceful=False)
    assert values([*first, *predictions]) == values(tiny_model.label("photos")) * 4


def test_a_connection_that_ends_early_starts_no_cluster(joined, tiny_model):
    import ray

    predictions = fewfit.predict(tiny_model, "photos", ray="auto")
    next(predictions)
    ray.shutdown()
    with pytest.raises(FewfitError, match="before the job had ended"):
        list(predictions)
    assert not ray.is_initialized()
