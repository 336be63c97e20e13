import pytest

from fewfit.errors import InputError
from fewfit.training.recipe import load_recipe, recipe_names


def test_every_benchmark_has_the_papers_recipe_and_a_quick_one():
    benchmarks = ["mini-imagenet", "omniglot-common", "omniglot-hard", "tiered-imagenet"]
    assert {load_recipe(name).benchmark for name in recipe_names()} == set(benchmarks)
    for name in benchmarks:
        paper = load_recipe(name)
        assert paper.benchmark == load_recipe(f"{name}-quick").benchmark == name
        assert paper.meta.epochs * paper.meta.episodes_per_epoch == 100_000
        assert paper.meta.freeze_batchnorm == (name == "tiered-imagenet")
        assert paper.augment.flip == ("imagenet" in name)


def test_overrides_are_read_as_their_settings_type():
    changes = ["meta.method=none", "meta.tau = 3e-1", "pretrain.sizes=[32, 48]", "compile=true"]
    changes += ["pretrain.from_run=001", "meta.head_learning_rate=none", "meta.milestones="]
    recipe = load_recipe("mini-imagenet", changes)
    meta = recipe.meta
    assert (meta.method, meta.tau, meta.head_learning_rate, meta.milestones) == (
        "none",
        0.3,
        None,
        (),
    )
    assert (recipe.pretrain.sizes, str(recipe.pretrain.from_run), recipe.compile) == (
        (32, 48),
        "001",
        True,
    )


def test_a_file_saved_on_windows_builds_on_a_shipped_recipe(tmp_path):
    text = 'base = "omniglot-hard"\r\n[meta]\r\ntau = 0.5\r\n'
    (tmp_path / "mine.toml").write_bytes(text.encode("utf-8-sig"))
    assert load_recipe(tmp_path / "mine.toml") == load_recipe("omniglot-hard", {"meta.tau": 0.5})


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("tau=0.3", "Did you mean meta.tau"),
        ("pretrain.learnig_rate=1", "Did you mean pretrain.learning_rate"),
        ("meta.tau=0,3", "meta.tau cannot be '0,3'"),
        ("meta.tau=nan", "meta.tau cannot be"),
        ("pretrain.epochs=0", "pretrain.epochs cannot be"),
        ("meta.tau", "KEY=VALUE"),
    ],
)
def test_a_wrong_setting_is_named(override, message):
    with pytest.raises(InputError, match=message):
        load_recipe("mini-imagenet", [override])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"[meta]\ntau = ", "not valid TOML"),
        ("holdout = 1".encode("utf-16"), "UTF-8"),
        (b"", "no settings"),
        (b'base = "mini"', "mini-imagenet-quick"),
    ],
)
def test_a_wrong_file_is_named(tmp_path, content, message):
    (tmp_path / "mine.toml").write_bytes(content)
    with pytest.raises(InputError, match=f"mine.toml.*{message}"):
        load_recipe(tmp_path / "mine.toml")
