import socket
import threading
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import yaml
from fastapi.testclient import TestClient
from huggingface_hub import constants
from lineups import COLOURS, use_tiny_networks
from standin_hub import TOKEN, Hub

import fewfit
from fewfit.web.server import open_app

NAME, ON_HUB = "owner/colours", "hf-hub:owner/colours"
MARKUP = "<b>[red](x)|"


@pytest.fixture(autouse=True)
def hub(tmp_path, monkeypatch):
    look_up = socket.getaddrinfo

    def only_loopback(host, *others, **options):
        assert host == "127.0.0.1"
        return look_up(host, *others, **options)

    monkeypatch.setattr(socket, "getaddrinfo", only_loopback)
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")
    with Hub() as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        variables = {
            "HF_ENDPOINT": server.url,
            "HF_TOKEN": TOKEN,
            "FEWFIT_HOME": tmp_path / "store",
        }
        for name, value in variables.items():
            monkeypatch.setenv(name, str(value))
        # The library has read its variables already.
        settings = {
            "ENDPOINT": server.url,
            "HUGGINGFACE_CO_URL_TEMPLATE": server.url + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_CACHE": str(tmp_path / "cache"),
            "HF_HUB_OFFLINE": False,
            "HF_HUB_DISABLE_XET": True,
        }
        for name, value in settings.items():
            monkeypatch.setattr(constants, name, value)
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def photos(make_photos, tmp_path_factory):
    return make_photos(tmp_path_factory.mktemp("new"), 2, seed=3)


@pytest.fixture(scope="module")
def private_model(make_photos, tiny_encoder, tmp_path_factory):
    """With three stages, and `secret` in all that is the user's alone."""
    folder = tmp_path_factory.mktemp("secret-place")
    files = sorted(make_photos(folder / "photos", 8, seed=7).glob("*/*"))
    files = [each.rename(each.with_name(f"secret-{each.name}")) for each in files]
    with pytest.MonkeyPatch.context() as patch:
        use_tiny_networks(patch, tiny_encoder)
        fewfit.fit(
            files,
            [each.parent.name for each in files],
            groups=[f"secret-patient-{number}" for number in range(len(files))],
            unlabelled=make_photos(folder / "heap", 4, seed=9),
            describe={"red": "secret words for red"},
            output=folder / "model",
        )
    (folder / "model/notes.txt").write_text("secret")
    return folder / "model"


def test_it_says_what_a_model_holds_before_any_request(hub, private_model, caplog):
    said = []
    hub.on_request = lambda: said.append(caplog.text)
    fewfit.push(private_model, NAME, teachable=True)
    assert "features and file names" in said[0] and "each of 24 training images" in said[0]


def test_by_default_it_is_private_names_no_image_and_predicts_the_same(
    hub, private_model, photos, cli
):
    done = cli("push", private_model, NAME, "--json").json
    repository, own = hub.repositories[NAME], fewfit.load(private_model)
    assert done["private"] and repository.private and done["commit"] == repository.head
    everything = b"".join(name.encode() + data for name, data in repository.files.items())
    assert len(own.unlabelled) and b"secret" not in everything
    for images in (own.training_set, own.unlabelled):
        traces = [*map(str.encode, images.hashes), *map(np.ndarray.tobytes, images.signatures)]
        traces += map(np.ndarray.tobytes, images.features)
        assert not any(trace in everything for trace in traces)
    assert not len(safetensors.numpy.load(repository.files["memory.safetensors"])["labels"])
    assert fewfit.load(ON_HUB)._repr_html_() is None
    for ours, theirs in zip(own.label(photos), fewfit.load(ON_HUB).label(photos), strict=True):
        assert (ours.status, ours.unfamiliarity) == (theirs.status, theirs.unfamiliarity)
        np.testing.assert_array_equal(ours.probabilities, theirs.probabilities)


def test_the_card_states_the_fit_and_names_stay_text(hub, tiny_encoder, make_photos, tmp_path):
    photos = make_photos(
        tmp_path / "photos", colours={"blue": COLOURS["blue"], MARKUP: (200, 0, 0)}
    )
    model = fewfit.fit(photos, backbone=tiny_encoder, positive="blue")
    fewfit.push(model, NAME)
    card = hub.repositories[NAME].files["README.md"].decode()
    assert yaml.safe_load(card.split("---")[1])["pipeline_tag"] == "image-classification"
    assert str(model.estimate) in card and "10 labelled images" in card and "90% of blue" in card
    assert r"- \<b\>\[red\]\(x\)\|" in card and MARKUP not in card
    assert f"| {tiny_encoder.record.spec.licence} |" in card.replace("\\", "")


def test_the_card_tells_a_models_guesses_from_labels(hub, tiny_model, photos, cli, tmp_path):
    tiny_model.save(tmp_path / "model")
    cli("predict", tmp_path / "model", photos, "-o", tmp_path / "labels.csv")
    guessed = fewfit.fit(tmp_path / "labels.csv", backbone=tiny_model.encoders)
    fewfit.push(fewfit.teach(guessed, tiny_model.record.sources[0].parents[1]), NAME)
    assert b"15 labelled and 6 model-labelled images" in hub.repositories[NAME].files["README.md"]


def test_a_download_draws_no_bar_away_from_a_terminal(tiny_model, capsys):
    fewfit.push(tiny_model, NAME)
    capsys.readouterr()
    fewfit.load(ON_HUB)
    assert "\r" not in capsys.readouterr().err


def test_every_command_takes_its_name(tiny_model, photos, cli, tmp_path):
    fewfit.push(tiny_model, NAME)
    assert cli("predict", ON_HUB, photos, "-o", tmp_path / "labels.csv").status == 0
    assert "red" in (tmp_path / "labels.csv").read_text()
    tested = cli("evaluate", ON_HUB, photos, "--json").json
    assert tested["accuracy"] == 1 and "cannot be left out" in " ".join(tested["notes"])
    assert cli("classes", ON_HUB).out.split() == list(COLOURS)
    for command in (
        ["explain", ON_HUB, photos],
        ["export", ON_HUB],
        ["sort", photos, "--model", ON_HUB],
    ):
        assert cli(*command, "-o", tmp_path / command[0]).status == 0
    with TestClient(open_app(Path(ON_HUB)), base_url="http://127.0.0.1") as client:
        files = {"files": next(photos.glob("red/*")).read_bytes()}
        assert (
            client.post("/predict?details=true", files=files).json()["predictions"][0]["label"]
            == "red"
        )
        assert client.get("/state").json()["labelling"] is None


def test_only_a_teachable_copy_can_be_taught(hub, tiny_model, photos, cli, tmp_path):
    fewfit.push(tiny_model, NAME)
    output = ("-o", tmp_path / "mine")
    for command in (
        ["teach", ON_HUB, photos, *output],
        ["classes", ON_HUB, "--remove", "red", *output],
        ["predict", ON_HUB, photos, "--joint"],
        ["serve", ON_HUB, photos, "--port", "0", *output],
    ):
        done = cli(*command)
        assert done.status == 2 and "--teachable" in done.err
    fewfit.push(tiny_model, NAME, teachable=True)
    assert cli("teach", ON_HUB, photos, *output, "--json").json["images"] == 21
    for command in (["teach", ON_HUB, photos], ["classes", ON_HUB, "--remove", "red"]):
        assert "Give -o FOLDER" in cli(*command).err
    assert not list((tmp_path / "here").iterdir())


def test_a_second_push_replaces_the_first_which_stays_in_reach(
    hub, private_model, tiny_model, caplog
):
    first = fewfit.push(private_model, NAME, teachable=True)
    assert len(fewfit.load(ON_HUB).encoders) == 3
    fewfit.push(tiny_model, NAME)
    assert "stay in the history" in caplog.text
    files = hub.repositories[NAME].files
    assert not [name for name in files if name.startswith(("unlabelled", "encoder-1"))]
    assert len(fewfit.load(ON_HUB).encoders) == 1
    assert len(fewfit.load(f"{ON_HUB}@{first.commit}").encoders) == 3


def test_it_is_downloaded_once_and_then_opens_offline(hub, tiny_model, monkeypatch):
    fewfit.push(tiny_model, NAME)
    fewfit.load(ON_HUB)
    hub.downloads.clear()
    fewfit.load(ON_HUB)
    assert not hub.downloads
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert fewfit.load(ON_HUB).names == tiny_model.names
    with pytest.raises(fewfit.FewfitError, match="no whole copy here"):
        fewfit.load("hf-hub:owner/other")


def test_nothing_goes_to_a_public_repository_unasked(hub, tiny_model):
    hub.add(NAME, private=False)
    with pytest.raises(fewfit.InputError, match="is public"):
        fewfit.push(tiny_model, NAME)
    assert len(hub.repositories[NAME].commits) == 1
    assert not fewfit.push(tiny_model, NAME, public=True).private
    assert not fewfit.push(tiny_model, "owner/new", public=True).private


def test_another_kind_of_repository_is_neither_replaced_nor_fetched(hub, tiny_model):
    hub.add(NAME, private=True, files={"model.safetensors": b"theirs", "README.md": b"theirs"})
    with pytest.raises(fewfit.InputError, match="left as it is"):
        fewfit.push(tiny_model, NAME)
    with pytest.raises(fewfit.InputError, match="holds no fewfit model"):
        fewfit.load(ON_HUB)
    assert len(hub.repositories[NAME].commits) == 1 and not hub.downloads


def test_a_bad_name_or_token_is_explained(tiny_model, monkeypatch):
    fewfit.push(tiny_model, NAME)
    faults = {
        "colours": "OWNER/NAME",
        "owner/none": "Check the name",
        f"{NAME}@v9": "no such branch",
    }
    for name, message in faults.items():
        with pytest.raises(fewfit.InputError, match=message):
            fewfit.load(f"hf-hub:{name}")
    monkeypatch.setenv("HF_TOKEN", "another")
    for job in (lambda: fewfit.load(ON_HUB), lambda: fewfit.push(tiny_model, NAME)):
        with pytest.raises(fewfit.InputError, match="hf auth login"):
            job()
