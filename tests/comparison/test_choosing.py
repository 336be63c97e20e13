import numpy as np

from fewfit.backbones import catalogue
from fewfit.comparison.choosing import clear_losers, judge
from fewfit.evaluation.weighing import Weighing
from fewfit.fitting.efforts import Limits
from fewfit.report.comparison.rows import Row

BASE, SMALL, MOBILE = (entry.name for entry in catalogue.SHORTLIST[:3])


def row(name, right, size_mb=10, latency_ms=10, tune="probe", **others):
    hits = (np.arange(50) < right).astype(float)
    costs = {"size_mb": size_mb, "latency_ms": latency_ms}
    weighing = Weighing(np.arange(50) % 2, np.arange(50), balanced=False)
    return Row(name, right / 50, tune=tune, hits=(hits,), weighings=(weighing,), **costs, **others)


def marked(rows, mark, **limits):
    return {each.backbone for each in judge(rows, Limits(**limits))[0] if getattr(each, mark)}


def test_a_tie_goes_to_the_usual_best_and_a_clear_lead_does_not():
    rows = [row(MOBILE, 45), row(SMALL, 44), row(BASE, 43)]
    assert marked(rows, "tied") == {MOBILE, SMALL, BASE}
    assert marked(rows, "recommended") == {BASE}
    assert marked([row(MOBILE, 45), row(BASE, 35)], "recommended") == {MOBILE}


def test_a_leader_from_outside_the_catalogue_keeps_its_place():
    assert marked([row("my-run", 45), row(BASE, 44)], "recommended") == {"my-run"}


def test_the_recommendation_is_within_both_limits():
    rows = [row(BASE, 50, 200, 90), row(SMALL, 49, 50, 30), row(MOBILE, 30, 25, 5)]
    assert marked(rows, "recommended", max_mb=60) == {SMALL}
    assert marked(rows, "recommended", max_mb=60, max_ms=10) == {MOBILE}


def test_the_limit_that_nothing_meets_is_named():
    rows = [row("small", 40, 5, 30), row("fast", 40, 50, 3)]
    assert "--max-mb 2: the smallest, small," in judge(rows, Limits(max_mb=2))[1]
    assert "--max-ms 1: the fastest, fast," in judge(rows, Limits(max_ms=1))[1]
    assert "within --max-mb 9 meets --max-ms 9" in judge(rows, Limits(9, 9))[1]
    assert not marked(rows, "recommended", max_mb=9, max_ms=9)


def test_the_pareto_front_leaves_out_what_is_beaten_on_every_count():
    rows = [row("best", 48, 90, 90), row("cheap", 40, 5, 5), row("beaten", 39, 6, 5)]
    assert marked(rows, "pareto") == {"best", "cheap"}


def tuned(name, right, accuracy, loss, images):
    validation = {"validation_loss": loss, "validation_counts": (images,)}
    return row(name, right, tune="full", validation_accuracy=accuracy, **validation)


def test_after_fine_tuning_validation_chooses_and_not_the_test():
    rows = [tuned(BASE, 50, 0.8, 0.4, 500), tuned(MOBILE, 49, 0.9, 0.5, 500)]
    assert marked(rows, "recommended") == {MOBILE}


def test_a_lucky_guess_on_six_images_is_not_recommended():
    rows = [tuned("at chance", 8, 4 / 6, 1.75, 6), tuned("learnt", 33, 3 / 6, 1.1, 6)]
    assert marked(rows, "recommended") == {"learnt"}
    assert "6 independent images" in judge(rows, Limits())[1]


def test_a_network_is_not_dropped_for_trailing_one_that_is_over_the_limit():
    rows = [row(BASE, 50, 200), row(SMALL, 36, 50), row(MOBILE, 35, 25), row("poor", 15)]
    assert clear_losers(rows, Limits(max_mb=60)) == {"poor"}
    assert clear_losers(rows, Limits()) == {SMALL, MOBILE, "poor"}


def test_sets_and_short_names_expand_to_what_can_be_loaded():
    assert len(set(catalogue.expand("paper"))) == 11
    assert catalogue.expand("alexnet") == ["torchvision/alexnet"]
    assert catalogue.expand("resnet18") == ["resnet18"]
