import json

import pytest
from PIL import Image

from fewfit.analyses import encoders
from fewfit.errors import InputError
from fewfit.workflows import analyse

SMALL = ("--way", 2, "--query", 2, "--episodes", 20)


def saved(cli, folder, *arguments):
    """The record of an analysis that also wrote its three tables and a figure."""
    found = cli("analyse", *arguments, "-o", folder, "--json").json
    assert json.loads((folder / "analysis.json").read_text()) == {"format": 1, **found}
    assert {file.suffix for file in folder.glob("table.*")} == {".md", ".csv", ".tex"}
    with Image.open(folder / "figure.png") as figure:
        assert len(figure.convert("L").getcolors()) > 20
    return found


def test_the_ablation_pairs_every_row_with_linear_and_with_met(cli, runs, data):
    both = ("--met", runs / "met", "--amet", runs / "amet")
    found = cli("analyse", "ablation", data, *both, *SMALL, "--head", "ridge", "--json").json
    scores = {(r["encoder"], r["head"], r["shot"]): r["accuracy"] for r in found["results"]}
    assert len(scores) == 3 * 4 * 2 and len(found["differences"]) == 2 * 11 * 2
    for row in found["differences"]:
        base = scores[row["against_encoder"], "prototype", row["shot"]]
        assert row["difference"] == pytest.approx(
            scores[row["encoder"], row["head"], row["shot"]] - base
        )
    alone = cli("episodes", runs / "amet/pretrained", data, *SMALL, "--json").json
    assert scores["Linear", "prototype", 1] == alone["results"][0]["accuracy"]


def test_the_ablation_refuses_runs_given_the_wrong_way_round(cli, runs, data):
    finished = cli("analyse", "ablation", data, "--met", runs / "amet", "--amet", runs / "met")
    assert finished.status == 2 and "meta.method = amet" in finished.err


@pytest.mark.parametrize(("met", "linear"), [("met/pretrained", "met/pretrained"), ("met", "met")])
def test_the_ablation_refuses_the_wrong_stage_of_a_run(runs, data, met, linear):
    with pytest.raises(InputError, match="The encoder given as"):
        analyse.ablation(data, runs / met, runs / "amet", runs / linear)


def test_cross_domain_adds_twenty_ways_where_there_are_as_many_classes(runs, make_photos, tmp_path):
    make_photos(tmp_path, count=2, colours={f"c{n}": (12 * n, 90, 90) for n in range(20)})
    found = analyse.cross_domain(tmp_path, runs / "amet", shot=1, query=1, episodes=2).record
    assert [result["way"] for result in found["results"]] == [5, 5, 5, 20, 20, 20]


def test_tau_is_read_from_each_run_and_judged_on_validation_classes(cli, runs, data, tmp_path):
    found = saved(cli, tmp_path, "tau", data, runs / "amet", runs / "met", *SMALL, "--shot", 1)
    assert (found["split"], list(found["tau"].values())) == ("val", [0, 0.1])


def test_curves_give_both_stages_and_spare_a_folder_with_other_files(cli, runs, tmp_path):
    found = saved(cli, tmp_path, "curves", runs / "amet")
    assert list(found["runs"][str(runs / "amet")]) == ["pretrain", "meta"]
    (tmp_path / "notes.txt").write_text("mine")
    assert cli("analyse", "curves", runs / "amet", "-o", tmp_path).status == 2
    assert (tmp_path / "notes.txt").exists()


def test_cross_domain_takes_every_class_and_refuses_the_runs_own(cli, runs, data):
    found = cli("analyse", "cross-domain", data / "test", runs / "amet", *SMALL, "--json").json
    assert (found["split"], found["classes"], len(found["results"])) == ("all", 3, 6)
    assert "not novel" in cli("analyse", "cross-domain", data, runs / "amet", *SMALL).err


def test_shots_and_ways_draw_a_marked_line_for_each_head(runs, data):
    small = {"query": 2, "episodes": 20}
    (by_shot,) = analyse.shots(data, {"run": runs / "amet"}, way=3, **small).figure.panels
    (by_way,) = analyse.ways(data, {"run": runs / "amet"}, way=(2, 3), **small).figure.panels
    assert [line.label for line in by_shot.lines] == [
        "run, prototype",
        "run, gscm (transductive)",
        "run, sot (transductive)",
    ]
    assert (by_shot.lines[0].x, by_way.lines[0].x) == ([1, 2, 3, 4, 5], [2, 3])
    assert by_shot.lines[0].y[0] == by_way.lines[0].y[1]


def test_base_accuracy_uses_only_images_held_out_of_training(cli, runs, data, monkeypatch):
    embedded, embed = [], encoders.EncoderUnderTest.embed

    def spy(self, split, *arguments):
        embedded.append({source.stem[-1] for source in split.sources})
        return embed(self, split, *arguments)

    monkeypatch.setattr(encoders.EncoderUnderTest, "embed", spy)
    command = ("analyse", "base-novel", data, runs / "amet", *SMALL)
    found = cli(*command, "--shot", 2, "--json").json
    assert embedded == [set("4567"), set("01234567")]
    assert (found["base"]["split"], found["novel"]["split"]) == ("train", "test")
    assert "holdout=5" in cli(*command, "--shot", 3).err


def test_maps_show_each_encoder_the_same_query(cli, runs, data, tmp_path):
    both = (runs / "amet/pretrained", runs / "amet")
    first, second = saved(cli, tmp_path, "cam", data, *both, "--images", 1)["maps"]
    assert first["query"] == second["query"] and first["encoder"] != second["encoder"]


def test_maps_show_one_query_against_different_supports(cli, runs, data, tmp_path):
    maps = saved(cli, tmp_path, "cam-supports", data, runs / "amet", "--images", 2)["maps"]
    assert len({row["query"] for row in maps}) == 1 and len({row["support"] for row in maps}) == 2
    assert [row["protocol"] for row in maps] == ["inductive"] * 2 + ["transductive"] * 2
