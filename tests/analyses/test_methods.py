"""A method runs by name, ours or a researcher's own, and a stored run imports nothing by itself."""

import re
import shlex
import sys
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

import fewfit
from fewfit.errors import InputError
from fewfit.training.recipe import load_recipe
from fewfit.training.run import read_run

MANUAL = Path(__file__).parents[2] / "docs" / "methods.md"
SMALL = ("--way", 2, "--query", 2, "--episodes", 4)
VALIDATION = {"split": "val", "way": 2, "query": 2, "episodes": 4}
OBJECTIVE = """
from fewfit.training.objectives import Objective

class Shrink(Objective):
    def __init__(self, encoder, power=2):
        super().__init__(encoder)
        self.power = power

    def losses(self, features, labels):
        return {"loss": features.abs().pow(self.power).mean()}
"""


@pytest.fixture
def train(runs, data, tmp_path, monkeypatch):
    """Meta-train in a folder that holds the manual's `mine.py`."""
    monkeypatch.chdir(tmp_path)
    Path("mine.py").write_text(
        re.search(r"```python\n(.*?)```", MANUAL.read_text("utf-8"), re.S)[1]
    )

    def run(name, *settings):
        settings = [f"meta.method={name}", f"pretrain.from_run={runs / 'met'}", *settings]
        return fewfit.train(runs / "tiny.toml", data, "run", overrides=settings, device="cpu")

    yield run
    sys.modules.pop("mine", None)


@pytest.mark.parametrize(
    "name", ["protonet", "maml", "fomaml", "anil", "relationnet", "deepbdc", "frn"]
)
def test_a_rival_trains_the_encoder_and_its_run_is_scored_as_it_was_validated(train, data, name):
    assert load_recipe(f"omniglot-hard-{name}").meta.method == name
    run = train(name, "meta.learning_rate=0.01")
    before, after = (load_file(f"{at}/backbone.safetensors") for at in ("run/pretrained", "run"))
    assert not torch.equal(before["blocks.0.conv.weight"], after["blocks.0.conv.weight"])
    (result,) = fewfit.episodes("run", data, **VALIDATION).results
    assert (result.head, result.accuracy) == (name, run.stages["meta"].best_validation)


def test_the_manuals_method_is_short_and_its_commands_give_one_paired_table(train, cli, runs, data):
    assert len(Path("mine.py").read_text().splitlines()) < 40
    block = re.search(r"```sh\n(.*?)```", MANUAL.read_text("utf-8"), re.S)[1]
    tiny = {"omniglot-hard-quick": runs / "tiny.toml", "omniglot": data, "20": 2}
    lines = [shlex.split(line)[1:] for line in block.replace("\\\n", "").splitlines()]
    *trainings, scoring = [[tiny.get(word, word) for word in line] for line in lines]
    assert [cli(*command).status for command in trainings] == [0, 0]
    found = cli(*scoring, "--query", 2, "--episodes", 4, "--json").json
    assert [result["head"] for result in found["results"]] == ["prototype", "mine:DN4"]
    (paired,) = found["differences"]
    assert (paired["head"], paired["against_head"]) == ("mine:DN4", "prototype")
    assert load_file("dn4/head.safetensors")["scale"] != 10
    assert "not novel" in cli("episodes", "dn4", data / "train", "--head", "mine:DN4").err


def test_a_head_is_scored_with_the_weights_and_options_of_its_run(train, data):
    from fewfit.analyses.encoders import open_encoders
    from fewfit.analyses.heads import assign_heads
    from fewfit.datasets.benchmarks import load_split

    train("mine:DN4", "meta.options.neighbours=1")
    assigned = assign_heads("./mine.py:DN4", open_encoders("run"), load_split(data, "test"), "cpu")
    (head,) = (tested.head for heads in assigned.values() for tested in heads.values())
    assert (head.neighbours, head.scale) == (1, load_file("run/head.safetensors")["scale"])
    with pytest.raises(InputError, match=r"meta\.options\.neighbours is 1, not None"):
        train("mine:DN4")


def test_a_run_never_imports_the_code_that_it_names(train, cli, runs, data):
    train("mine:DN4")
    del sys.modules["mine"]
    refused = cli("episodes", "run", data, *SMALL)
    assert refused.status == 2 and "--head mine:DN4" in refused.err
    assert cli("episodes", "run", data, *SMALL, "--head", "prototype").status == 0
    assert cli("episodes", "run/pretrained", data, *SMALL).status == 0
    assert "mine:DN4" in str(read_run(Path("run")))
    for start in ("backbone=run", "pretrain.from_run=run"):
        fewfit.train(runs / "tiny.toml", data, start[:4], overrides=[start, "meta.method=none"])
    assert "mine" not in sys.modules


def test_an_objective_of_ones_own_runs_by_name_and_is_scored_by_prototypes(train, data):
    Path("mine.py").write_text(OBJECTIVE)
    train("mine:Shrink", "meta.options.power=3")
    del sys.modules["mine"]
    assert fewfit.episodes("run", data, **VALIDATION).results[0].head == "prototype"
    assert "mine" not in sys.modules


def test_freezing_batchnorm_leaves_a_new_heads_free_to_learn(train):
    train("relationnet", "meta.freeze_batchnorm=true")
    assert load_file("run/head.safetensors")["relation.1.running_mean"].any()


def test_a_method_can_train_from_the_starting_weights(runs, data, tmp_path):
    overrides = ["pretrain.skip=true", "meta.method=protonet"]
    run = fewfit.train(runs / "tiny.toml", data, tmp_path, overrides=overrides)
    assert list(run.stages) == ["meta"] and not (tmp_path / "pretrained").exists()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (["mamel"], "no method named 'mamel'"),
        (["yours:DN4"], "no yours.py"),
        (["mine:DN5"], "has no class DN5"),
        (["fractions:Fraction"], "not a head"),
        (["mine:DN4", "meta.options.neighbors=2"], "'neighbors'.*are: neighbours"),
    ],
)
def test_a_wrong_method_is_refused_before_anything_is_written(train, settings, message):
    with pytest.raises(InputError, match=message):
        train(*settings)
    assert not Path("run").exists()


def test_a_head_that_only_training_makes_is_refused_for_other_encoders(runs, data):
    with pytest.raises(InputError, match=r"meta\.method=relationnet"):
        fewfit.episodes(runs / "met", data, heads="relationnet")


def test_maps_come_from_a_timm_transformer_or_are_asked_for(data, mean_colour):
    from fewfit.backbones.loading import load_backbone

    transformer = load_backbone("test_vit", size=32, pretrained=False)
    assert fewfit.episodes(transformer, data, heads="frn", **VALIDATION).results[0].accuracy > 0.5
    with pytest.raises(InputError, match="feature_maps"):
        fewfit.episodes(mean_colour, data, heads="frn", **VALIDATION)
