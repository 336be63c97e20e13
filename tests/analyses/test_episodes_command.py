import csv
import shutil

import numpy as np
import pytest
import torch
from PIL import Image
from torch import nn

from fewfit.analyses.encoders import open_encoders
from fewfit.analyses.splits import read_split
from fewfit.backbones.backbone import Backbone
from fewfit.backbones.loading import load_backbone
from fewfit.datasets.benchmarks import load_split
from fewfit.errors import InputError
from fewfit.heads.simpleshot import SimpleShot
from fewfit.report.episode_tables import long_table
from fewfit.report.tables import Percent, Table
from fewfit.workflows.episodes import episodes

SMALL = ("--way", 3, "--query", 3, "--episodes", 30)
SHAPE = {"way": 3, "query": 3, "episodes": 30}


def trained_on(backbone, what):
    return Backbone(backbone.network, backbone.spec.model_copy(update={"trained_on": what}))


def test_json_has_a_result_for_each_head_and_shot_and_their_paired_differences(cli, runs, data):
    heads = ("--head", "prototype", "--head", "gscm")
    found = cli("episodes", runs / "amet", data, *SMALL, *heads, "--shot", "1,2", "--json").json
    results = found["results"]
    assert (found["split"], found["classes"], found["episodes"]) == ("test", 3, 30)
    assert [(r["shot"], r["head"], r["transductive"]) for r in results] == [
        (shot, head, head == "gscm") for shot in (1, 2) for head in ("prototype", "gscm")
    ]
    assert all(0.5 < r["accuracy"] < 1 and 0 < r["ci95"] < 0.1 for r in results)
    difference = results[1]["accuracy"] - results[0]["accuracy"]
    assert found["differences"][0]["difference"] == pytest.approx(difference)


def test_the_note_says_which_classes_were_scored(cli, runs, data):
    assert (
        "A folder, 3 test classes; 30 episodes" in cli("episodes", runs / "amet", data, *SMALL).out
    )


def test_encoders_meet_the_same_episodes(cli, runs, data):
    found = cli("episodes", runs / "amet", data, *SMALL, "--against", runs / "amet", "--json").json
    (paired,) = found["differences"]
    assert (paired["difference"], paired["ci95"]) == (0, 0)


@pytest.mark.parametrize("suffix", [".md", ".csv", ".tex"])
def test_each_format_marks_transduction_and_replaces_only_its_own_table(
    cli, runs, data, tmp_path, suffix
):
    file = tmp_path / f"scores{suffix}"
    command = ("episodes", runs / "amet", data, *SMALL, "--head", "ridge,gscm", "-o", file)
    assert cli(*command).status == cli(*command).status == 0
    lines = file.read_text().splitlines()
    assert any("gscm" in line and "transductive" in line for line in lines)
    assert any("ridge" in line and "inductive" in line for line in lines)
    file.write_text("my notes")
    assert cli(*command).status == 2 and file.read_text() == "my notes"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (("--shot", "1,6,7"), "needs 10 images (7 support and 3 query), but cyan has 8"),
        (("--head", "best"), "no head named 'best'"),
        (("--shot", "one"), "whole numbers"),
        (("--shot", "0"), "at least 2 ways, 1 shot"),
        (("--dirichlet", "0"), "above 0"),
        (("-o", "scores.pdf"), ".md, .csv or .tex"),
    ],
)
def test_bad_options_are_explained(cli, runs, data, options, words):
    finished = cli("episodes", runs / "amet", data, *SMALL, *options)
    assert finished.status == 2 and words in finished.err


def test_nothing_is_written_into_the_data(cli, runs, data):
    assert "inside the data" in cli("episodes", runs / "amet", data, "-o", data / "a.csv").err


@pytest.mark.parametrize("encoder", ["amet", "amet/pretrained"])
def test_a_runs_base_classes_are_refused_as_novel_or_else_marked(cli, runs, data, encoder):
    command = ("episodes", runs / encoder, data / "train", *SMALL)
    refused = cli(*command)
    assert refused.status == 2 and "'blue', 'green', 'red'" in refused.err
    assert "inductive, seen classes" in cli(*command, "--allow-seen").out
    base = cli("episodes", runs / encoder, data, *SMALL, "--split", "train", "--json").json
    assert base["results"][0]["seen_classes"]


def test_an_encoder_parted_from_its_run_is_not_passed_as_checked(cli, runs, data, tmp_path):
    copied = shutil.copytree(runs / "amet/pretrained", tmp_path / "copy")
    assert "no record of its base classes" in cli("episodes", copied, data, *SMALL).err


def test_only_imagenet_pretraining_contaminates_mini_imagenet(data, mean_colour):
    encoders = {what: trained_on(mean_colour, what) for what in ("imagenet", "mini-imagenet")}
    scores = episodes(encoders, data, benchmark="mini-imagenet", **SHAPE)
    assert [result.contaminated for result in scores.results] == [True, False]
    assert "inductive, contaminated" in long_table(scores).markdown()
    assert not episodes(encoders["imagenet"], data, **SHAPE).results[0].contaminated


def test_your_own_network_and_head_plug_in(data, mean_colour):
    class Nearest(nn.Module):
        transductive = False

        def __init__(self):
            super().__init__()
            self.noise = nn.Dropout(0.9)

        def fit(self, support):
            return support.class_means()

        def score(self, state, queries):
            return -torch.cdist(self.noise(queries), state)

    ours, theirs = episodes(mean_colour, data, heads=["euclidean", Nearest()], **SHAPE).results
    assert theirs.head == "Nearest" and theirs.minus(ours) == (0, 0)
    with pytest.raises(InputError, match="Linear is not a head"):
        episodes(mean_colour, data, heads=nn.Linear(3, 3))


def test_simpleshot_is_centred_on_the_base_classes(data, mean_colour):
    (encoder,) = open_encoders(mean_colour)
    centre = encoder.embed(load_split(data, "train"), "cpu").mean(0)
    heads = ["simpleshot", SimpleShot(centre)]
    found, expected = episodes(mean_colour, data, heads=heads, **SHAPE).results
    assert found.minus(expected) == (0, 0)


def test_an_encoder_is_fed_at_its_own_size(data):
    (encoder,) = open_encoders(load_backbone("conv4", size=24, pretrained=False))
    split = load_split(data, "test", benchmark="cifar-fs")
    assert split.pixels.shape[1:3] == (32, 32)
    assert encoder.fed(split).pixels.shape[1:3] == (24, 24)


def test_running_out_of_images_for_unbalanced_queries_is_reported(cli, runs, data):
    finished = cli("episodes", runs / "amet", data, *SMALL, "--query", 6, "--dirichlet", 2)
    assert "runs out of images" in finished.err and "Dirichlet(2)" in finished.out


def test_a_run_on_the_common_split_is_tested_on_the_common_split(tmp_path, mean_colour):
    for alphabet in ("images_evaluation/Kannada", "images_evaluation/Angelic"):
        (folder := tmp_path / alphabet / "character01").mkdir(parents=True)
        Image.new("1", (105, 105)).save(folder / "0001_01.png")
    common = open_encoders(trained_on(mean_colour, "omniglot-common"))
    assert read_split(common, tmp_path, "test").benchmark == "omniglot-common"
    assert read_split(open_encoders(mean_colour), tmp_path, "test").benchmark == "omniglot-hard"


def test_lakes_runs_are_scored_as_they_are_published(tmp_path, mean_colour):
    colours = ["red", "green", "blue"]
    for run, shift in (("run01", 1), ("run02", 2)):
        answers = []
        for number, colour in enumerate(colours):
            pair = (
                f"{run}/test/item0{(number + shift) % 3}.png",
                f"{run}/training/class0{number}.png",
            )
            for name in pair:
                (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
                Image.new("RGB", (20, 20), colour).save(tmp_path / name)
            answers.append(" ".join(pair))
        (tmp_path / run / "class_labels.txt").write_text("\n".join(answers))
    (result,) = episodes(mean_colour, tmp_path, benchmark="omniglot-runs").results
    assert (result.way, result.shot) == (3, 1) and np.array_equal(result.accuracies, [1, 1])
    with pytest.raises(InputError, match="2 fixed episodes of 3 ways"):
        episodes(mean_colour, tmp_path, benchmark="omniglot-runs", shot=5)


def test_names_stay_text_in_every_format_and_figures_stay_numbers(tmp_path):
    rows = [["=a|b_c <i>&50%", Percent(-0.01234, 0.002, signed=True)], ["plain", None]]
    table = Table(["Name", "Gain"], rows)
    assert r"=a\|b_c \<i\>\&50%" in table.markdown()
    assert r"=a\textbar{}b\_c \textless{}i\textgreater{}\&50\% & -1.23 $\pm$ 0.20" in table.latex()
    table.write(tmp_path / "table.csv", "csv")
    assert list(csv.reader((tmp_path / "table.csv").read_text().splitlines())) == [
        ["Name", "Gain", "Gain ci95"],
        ["'=a|b_c <i>&50%", "-1.234", "0.2"],
        ["plain", "", ""],
    ]
