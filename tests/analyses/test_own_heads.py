"""A researcher's head gets the right file, and every mark that its figure needs."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

import fewfit
from fewfit.errors import InputError
from fewfit.evaluation.episodes import draw_episodes
from fewfit.evaluation.scoring import episode_logits
from fewfit.heads import HEADS
from fewfit.heads.lookup import find_class
from fewfit.report.episode_tables import long_table
from fewfit.training.recorder import Recorder
from fewfit.workflows.analyse import shots

SHAPE = {"way": 2, "query": 3, "episodes": 8}
SOURCE = """
import torch
from torch import nn

class Head(nn.Module):
    transductive = False

    def __init__(self, width, sign=1):
        super().__init__()
        self.weight, self.sign = nn.Parameter(torch.ones(width)), sign

    def fit(self, support):
        return support.class_means() * self.weight

    def score(self, state, queries):
        return -self.sign * torch.cdist(queries * self.weight, state)
"""
OBJECTIVE = """
from fewfit.training.episodic import EpisodicObjective

class Head(EpisodicObjective):
    def losses(self, features, labels):
        loss = features.mean()
        return {}
"""


class Nearest(nn.Module):
    transductive = False

    def __init__(self, change=lambda queries: queries):
        super().__init__()
        self.change = change

    def fit(self, support):
        return support.class_means()

    def score(self, state, queries):
        return -(self.change(queries)[:, :, None] - state[:, None]).square().sum(3)


class WithSOT:
    transductive = False
    fit, score = HEADS["sot"].fit, HEADS["sot"].score


def batch_norm(queries):
    return nn.functional.batch_norm(queries.flatten(0, 1), None, None, training=True).view_as(
        queries
    )


@pytest.fixture(autouse=True)
def write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))

    def write(name, text=SOURCE):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)

    yield write
    for name in ("work", "work.emb", "helper", "late"):
        sys.modules.pop(name, None)


@pytest.fixture
def train(runs, data):
    def train(method, *settings, output="run"):
        settings = [f"meta.method={method}", *settings]
        return fewfit.train(runs / "tiny.toml", data, output, overrides=settings, device="cpu")

    return train


def test_a_head_that_leaks_between_queries_is_marked_and_a_random_one_is_not(mean_colour, data):
    heads = {
        "plain": Nearest(),
        "noisy": Nearest(lambda queries: queries + torch.randn_like(queries) + np.random.rand()),
        "sot": WithSOT(),
        "norm": Nearest(batch_norm),
        "onward": Nearest(lambda queries: queries.cumsum(1)),
    }
    scores = fewfit.episodes(mean_colour, data, heads=heads, **SHAPE)
    found = [(r["transductive"], r["leaks"]) for r in scores.as_json()["results"]]
    assert found == [(False, False)] * 2 + [(True, True)] * 3
    assert [row[2] for row in long_table(scores).rows] == ["inductive"] * 2 + ["transductive"] * 3
    assert "norm calls itself inductive" in long_table(scores).markdown()


def test_the_episodes_of_a_batch_never_meet_in_a_head():
    features, head = torch.randn(12, 4), Nearest(batch_norm)
    drawn = draw_episodes(np.arange(12) % 3, way=2, shot=1, query=3, numbers=range(5))
    alone = episode_logits(head, features, drawn[2:3])
    assert torch.equal(episode_logits(head, features, drawn)[2:3], alone)


def test_the_seed_fixes_a_random_head_and_leaves_the_callers_numbers(mean_colour, data):
    head, found = Nearest(torch.randn_like), []
    for own_seed in (1, 2):
        before = torch.manual_seed(own_seed).get_state()
        found.append(fewfit.episodes(mean_colour, data, heads=head, **SHAPE).results[0].accuracies)
        assert torch.equal(torch.get_rng_state(), before)
    assert np.array_equal(*found)


def test_files_of_one_name_each_run_with_their_own_siblings(write, mean_colour, data):
    source = "import helper\n" + SOURCE.replace(
        "return -self.sign", "import late\n        return -helper.SIGN * late.SIGN"
    )
    for folder, signs in {"v1": (1, 1), "v2": (-1, 1), "v3": (1, -1)}.items():
        write(f"{folder}/copy.py", source)
        for name, sign in zip(("helper", "late"), signs, strict=True):
            write(f"{folder}/{name}.py", f"SIGN = {sign}")
    heads = [f"v{number}/copy.py:Head" for number in (1, 2, 3)]
    first, *others = fewfit.episodes(mean_colour, data, heads=heads, **SHAPE).results
    assert first.accuracy > 0.5
    assert [other.accuracy for other in others] == pytest.approx([1 - first.accuracy] * 2)
    assert sys.modules["copy"].deepcopy


def test_a_head_has_its_runs_weights_by_either_name_or_is_marked(write, train, runs, data):
    write("work/emb.py")
    run = train("work/emb.py:Head", "meta.options.sign=-1")
    shape = {"split": "val", "way": 2, "query": 2, "episodes": 4}
    (result,) = fewfit.episodes("run", data, heads="work.emb:Head", **shape).results
    assert (result.accuracy, result.marks) == (run.stages["meta"].best_validation, [])
    scores = fewfit.episodes(runs / "met", data, heads=["work.emb:Head", "frn", "maml"], **shape)
    assert [r["untrained_head"] for r in scores.as_json()["results"]] == [True, True, False]
    assert long_table(scores).rows[0][2] == "inductive, untrained head"


def test_runs_of_two_versions_each_take_their_own_file(write, train, data):
    for version in ("v1", "v2"):
        write(f"{version}/emb.py", f"{SOURCE}# {version}")
        train(f"{version}/emb.py:Head", output=f"run-{version}")
    heads = ["v1/emb.py:Head", "v2/emb.py:Head"]
    found = fewfit.episodes(["run-v1", "run-v2"], data, heads=heads, **SHAPE).results
    assert [(result.head, result.marks) for result in found] == [(head, []) for head in heads]


def test_an_edit_stops_a_repeat_and_marks_the_figure(write, train, data):
    write("emb.py")
    train("emb.py:Head")
    write("emb.py", SOURCE.replace("sign=1", "sign=2"))
    with pytest.raises(InputError, match=r"has changed.*-o, or restore the file"):
        train("emb.py:Head")
    (result,) = fewfit.episodes("run", data, heads="emb.py:Head", **SHAPE).results
    assert result.marks == ["edited code"]
    write("emb.py")
    assert train("emb.py:Head").state == "finished"


@pytest.mark.parametrize("stage", ["pretrain", "meta"])
def test_an_edit_stops_a_resume_once_the_old_code_has_trained(write, train, monkeypatch, stage):
    def interrupt(recorder, at, outcome):
        if at == stage:
            raise KeyboardInterrupt

    write("emb.py")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Recorder, "record_epoch", interrupt)
        train("emb.py:Head")
    write("emb.py", SOURCE.replace("self.weight", "self.scales"))
    if stage == "pretrain":
        assert train("emb.py:Head").method_hash == train("emb.py:Head").method_hash
        return
    with pytest.raises(InputError, match="has changed"):
        train("emb.py:Head")
    record = json.loads(Path("run/run.json").read_text())
    Path("run/run.json").write_text(json.dumps(record | {"method_hash": None}))
    with pytest.raises(InputError, match=r"other parameters: head\.scales"):
        train("emb.py:Head")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (OBJECTIVE.format("loss"), "gave a Tensor. Return named losses"),
        (OBJECTIVE.format("0.5"), "gave a float"),
        (OBJECTIVE.format("{'ce': loss}"), 'Name the main one "loss"'),
        (OBJECTIVE.format("{'loss': loss, 'accuracy': 0.9}"), "0.9 as 'accuracy'.*summed"),
        (SOURCE.replace("return -", "-"), "score gave None"),
        (SOURCE.replace(", state)", ", state).mT"), r"score gave the shape \(1, 2, 4\)"),
        (SOURCE.replace("sign=1):", "shape, sign=1):\n        self.reads = 'maps'"), "too late"),
    ],
    ids=["bare", "float", "no main", "metric", "none", "shape", "reads"],
)
def test_a_broken_method_is_named_before_pretraining(write, train, source, message):
    write("emb.py", source)
    with pytest.raises(InputError, match=message):
        train("emb.py:Head")
    assert not Path("run").exists()


def test_an_objective_is_no_head(write, mean_colour, data):
    write("emb.py", OBJECTIVE)
    with pytest.raises(InputError, match="is an objective, not a head"):
        fewfit.episodes(mean_colour, data, heads="emb.py:Head", **SHAPE)


def test_a_file_that_failed_to_run_is_run_again(write):
    write("emb.py", f"import late\n{SOURCE}")
    with pytest.raises(ModuleNotFoundError):
        find_class("emb.py:Head")
    write("late.py", "")
    assert find_class("emb.py:Head").transductive is False


def test_an_analysis_scores_a_run_through_its_own_head(train, runs, data):
    train("anil")
    rows = shots(data, [runs / "met", "run"], shot=1, **SHAPE).table.rows
    assert [row[1] for row in rows] == ["prototype", "gscm", "sot", "anil", "gscm", "sot"]
