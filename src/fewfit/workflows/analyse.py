"""`fewfit analyse`: the first paper's tables of accuracy. `settings` are keywords of `episodes`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from fewfit.analyses.encoders import EncoderUnderTest, open_encoders
from fewfit.analyses.heads import OWN
from fewfit.analyses.output import Analysis
from fewfit.analyses.splits import read_split
from fewfit.errors import InputError
from fewfit.evaluation.episode_results import EpisodeResults
from fewfit.report import episode_tables as report
from fewfit.report.figures import Chart, Panel
from fewfit.report.tables import Percent, Table
from fewfit.training.holdout import last_of_each_class
from fewfit.training.run import PRETRAINED_FOLDER, Run
from fewfit.workflows.episodes import episodes

if TYPE_CHECKING:
    from fewfit.analyses.encoders import EncoderLike, Encoders

_PAPER_HEADS = ("prototype", "gscm", "sot")
# The same, but a run that was trained through a head has that in place of prototypes.
_USUAL_HEADS = (OWN, *_PAPER_HEADS[1:])


def ablation(
    data: str | Path,
    met: EncoderLike,
    amet: EncoderLike,
    linear: EncoderLike | None = None,
    *,
    heads: Sequence[str] = (),
    **settings: Any,
) -> Analysis:
    """Tables 1 and 8. Linear defaults to the A-MET run's pre-trained stage; `heads` add rows."""
    if linear is None:
        if not (isinstance(amet, str | Path) and (Path(amet) / PRETRAINED_FOLDER).is_dir()):
            raise InputError(f"{amet} is not a run with a pre-trained stage. Give --linear.")
        linear = Path(amet) / PRETRAINED_FOLDER
    encoders = open_encoders({"Linear": linear, "MET": met, "A-MET": amet})
    for encoder, method in zip(encoders, ("none", "met", "amet"), strict=True):
        if encoder.method not in (None, method):
            raise InputError(
                f"The encoder given as {encoder.name} has meta.method = {encoder.method}. "
                f"Give one trained with --set meta.method={method}"
            )
    names = list(dict.fromkeys([*_PAPER_HEADS, *heads]))
    scores = episodes(encoders, data, heads=names, **_usually(settings, shot=(1, 5)))
    by_head = sorted(scores.results, key=lambda result: names.index(result.head))
    scores = replace(scores, results=tuple(by_head))
    baselines = {name: {"encoder": name, "head": "prototype"} for name in ("Linear", "MET")}
    table = report.wide_table(scores, baselines)
    table = replace(table, notes=[*table.notes, "Differences are from that encoder's prototypes."])
    return Analysis("ablation", table, scores.as_json(baselines))


def tau(data: str | Path, runs: Encoders, **settings: Any) -> Analysis:
    """Accuracy against τ, where MET is τ = 0. It chooses a setting, so it uses the val split."""
    taus = {encoder: _tau(encoder) for encoder in open_encoders(runs)}
    ordered = sorted(taus, key=taus.__getitem__)
    by_name = {encoder.name: taus[encoder] for encoder in ordered}
    scores = episodes(ordered, data, **_usually(settings, split="val", shot=(1, 5)))
    table = report.wide_table(scores, _first_encoder(scores))
    rows = [[*row, by_name[str(row[0])]] for row in table.rows]
    panels = []
    for shape in scores.find(encoder=ordered[0].name, head=scores.results[0].head):
        same_shape = {"way": shape.way, "shot": shape.shot}
        lines = [
            report.accuracy_line(head, list(by_name.values()), scores.find(head=head, **same_shape))
            for head in dict.fromkeys(result.head for result in scores.results)
        ]
        panels.append(
            Panel(f"{report.shape_name(shape)}, {scores.split} split", "τ", "Accuracy %", lines)
        )
    table = Table([*table.header, "τ"], rows, table.notes)
    return Analysis("tau", table, scores.as_json() | {"tau": by_name}, Chart(panels))


def cross_domain(data: str | Path, encoders: Encoders, **settings: Any) -> Analysis:
    """Tables 3 and 4: Omniglot's test alphabets, or all classes of other data; 5 and 20 ways."""
    opened = open_encoders(encoders)
    whole = read_split(opened, data, "all", settings.get("benchmark"))
    way = (5, 20) if len(whole.classes) >= 20 else 5
    settings = _usually(settings, heads=_USUAL_HEADS, way=way, shot=(1, 5))
    settings = _usually(settings, benchmark=whole.benchmark)
    scores = episodes(opened, data if whole.benchmark.startswith("omniglot") else whole, **settings)
    table = report.wide_table(scores, _first_encoder(scores))
    return Analysis("cross-domain", table, scores.as_json())


def shots(data: str | Path, encoders: Encoders, **settings: Any) -> Analysis:
    """Table 5 and Fig. 7: one to five shots. The paper's runs are meta-trained at five."""
    settings = _usually(settings, heads=_USUAL_HEADS, shot=(1, 2, 3, 4, 5))
    return _robustness(episodes(encoders, data, **settings), along="shot", fixed="way")


def ways(data: str | Path, encoders: Encoders, **settings: Any) -> Analysis:
    """Table 6 and Fig. 7: five to twenty ways. The paper's runs are meta-trained at one shot."""
    settings = _usually(settings, heads=_USUAL_HEADS, way=(5, 10, 15, 20))
    return _robustness(episodes(encoders, data, **settings), along="way", fixed="shot")


def base_novel(data: str | Path, runs: Encoders, **settings: Any) -> Analysis:
    """Table 7: base-class images that the runs held out of training, beside the test classes."""
    encoders = open_encoders(runs)
    holdout = min(_run(encoder).settings.holdout for encoder in encoders)
    settings = _usually(settings, shot=(1, 5), query=15)
    if holdout < (needed := int(np.max(settings["shot"])) + settings["query"]):
        raise InputError(
            f"These episodes need {needed} unseen images of each base class, and a run held out "
            f"only {holdout}. Lower --shot or --query, or train with --set holdout={needed}"
        )
    base = read_split(encoders, data, "train", encoders[0].benchmark)
    unseen = last_of_each_class(base.labels, holdout)
    for encoder in encoders:
        run = _run(encoder)
        trained = len(base) - run.settings.holdout * len(base.classes)
        if (run.data.classes, run.data.images) != (base.classes, trained):
            raise InputError(f"{encoder.name} was not trained on {data}. Give its own data.")
        if base.shared_classes(run.earlier_classes, run.earlier_hashes.base):
            raise InputError(
                f"{encoder.name} started from a run that may have trained on the held-out images. "
                "Give a run that was trained from scratch."
            )
    held = replace(base, images=base.images.subset(np.flatnonzero(unseen[: len(base.images)])))
    on_base = episodes(encoders, held, split="train", **settings)
    on_novel = episodes(encoders, data, benchmark=base.benchmark, **settings)
    rows = [
        [
            *report.identity(new),
            new.way,
            new.shot,
            *(Percent(r.accuracy, r.ci95) for r in (old, new)),
        ]
        for old, new in zip(on_base.results, on_novel.results, strict=True)
    ]
    header = ["Encoder", "Head", "Protocol", "Way", "Shot", "Base %", "Novel %"]
    note = f"Base: {holdout} images never trained on, of each of {on_base.classes} classes."
    first, *others = report.notes(on_novel)
    table = Table(header, rows, [note, f"Novel: {first}", *others])
    return Analysis("base-novel", table, {"base": on_base.as_json(), "novel": on_novel.as_json()})


def _usually(settings: dict[str, Any], **defaults: Any) -> dict[str, Any]:
    return defaults | settings


def _robustness(scores: EpisodeResults, along: str, fixed: str) -> Analysis:
    panels = [
        Panel(
            f"{scores.benchmark}, {value}-{fixed}",
            f"{along.capitalize()}s",
            "Accuracy %",
            report.accuracy_lines(scores.find(**{fixed: value}), along),
        )
        for value in dict.fromkeys(getattr(result, fixed) for result in scores.results)
    ]
    return Analysis(f"{along}s", report.wide_table(scores), scores.as_json(), Chart(panels))


def _first_encoder(scores: EpisodeResults) -> dict[str, dict[str, str]]:
    return {name: change for name, change in scores.baselines().items() if "encoder" in change}


def _run(encoder: EncoderUnderTest) -> Run:
    if encoder.run is None:
        raise InputError(f"{encoder.name} is not a run. Give a folder that `fewfit train` wrote.")
    return encoder.run


def _tau(encoder: EncoderUnderTest) -> float:
    meta = _run(encoder).settings.meta
    if encoder.method not in ("met", "amet"):
        raise InputError(
            f"{encoder.name} was not meta-trained by MET or A-MET, so it has no τ. Leave it out."
        )
    return meta.tau if meta.method == "amet" else 0.0
