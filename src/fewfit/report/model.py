"""A model's report: one HTML file that needs nothing else."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from fewfit.classifier import checks
from fewfit.classifier.classifier import Classifier
from fewfit.evaluation.held_out import Evaluation
from fewfit.files import check_output
from fewfit.images.sources import Source
from fewfit.inputs.outputs import output_kind
from fewfit.report import words
from fewfit.report.model_curve import learning_curve
from fewfit.report.model_findings import Findings, closest_training_images, find
from fewfit.report.model_pictures import Picture, common_folder, fill_in
from fewfit.report.pages import render_page, write_page
from fewfit.report.summary import fit_notes
from fewfit.runtime.exported import Exported
from fewfit.runtime.predictor import UNSURE_BELOW, Predictor

_SAMPLES = 4


def check_report_output(path: Path) -> None:
    check_output(path, lambda found: output_kind(found) == "report", "report")


def write_report(path: Path, page: str) -> None:
    check_report_output(path)
    write_page(path, page)


def fit_report(model: Classifier, title: str) -> str:
    """The page for a model that has just been fitted or taught.

    Of one that was loaded, it shows the little that a folder holds.
    """
    record, images = model.record, model.training_set
    sources = record.sources if record else (None,) * len(images)
    held_out, test = checks.validation(model), record.test if record else None
    results = [find(held_out, closest_training_images(model))] if held_out else []
    return _render(
        model,
        results + ([find(test)] if test else []),
        [*sources, *(test.sources if test else ())],
        _samples(sources, images.names, images.labels),
        title=title,
        trained=model,
        curve=learning_curve(model),
        notes=fit_notes(model) if record else (),
        skipped=(record.skipped if record else ()) + (test.skipped if test else ()),
        conflicts=[*checks.conflicts(model), *(test.conflicts if test else ())],
    )


def evaluation_report(model: Predictor, evaluation: Evaluation, title: str) -> str:
    """The page for a model's or an exported file's results on test images."""
    return _render(
        model,
        [find(evaluation)],
        evaluation.sources,
        _samples(evaluation.sources, evaluation.names, evaluation.labels),
        title=title,
        trained=None,
        notes=evaluation.notes,
        skipped=evaluation.skipped,
        conflicts=evaluation.conflicts,
    )


def _render(
    model: Predictor,
    results: list[Findings],
    sources: Sequence[Source | None],
    samples: list[tuple[Picture, Picture]],
    **values: Any,
) -> str:
    pictures = [picture for pair in samples for picture in pair]
    pictures += [picture for findings in results for picture in findings.pictures()]
    folder = common_folder(sources)
    fill_in(pictures, model.preprocessing, folder)
    return render_page(
        "model.html",
        {
            "percent": words.percent,
            "counted": words.counted,
            "scope": words.scope,
            "particulars": lambda evaluation: words.particulars(evaluation, _isolated),
        },
        model=model,
        fitted=model if isinstance(model, Classifier) else None,
        results=results,
        folder=folder,
        has_earlier=any(source is None for source in sources),
        samples=[pair for pair in samples if pair[0].address],
        licences=_licences(model),
        unsure_below=UNSURE_BELOW,
        **values,
    )


def _isolated(name: str) -> str:
    """A name that runs right to left must not take the figures beside it along."""
    return name if name.isascii() else f"\N{FIRST STRONG ISOLATE}{name}\N{POP DIRECTIONAL ISOLATE}"


def _samples(
    sources: Sequence[Source | None], names: Sequence[str], labels: np.ndarray
) -> list[tuple[Picture, Picture]]:
    """An image of each of a few classes, as it is and as the network gets it."""
    at_hand = np.flatnonzero([source is not None for source in sources])
    firsts = at_hand[np.unique(labels[at_hand], return_index=True)[1]]
    return [
        (Picture(sources[row], names[row]), Picture(sources[row], names[row], "as input"))
        for row in firsts[:: max(1, len(firsts) // _SAMPLES)][:_SAMPLES]
    ]


def _licences(model: Predictor) -> dict[str, str]:
    if isinstance(model, Classifier):
        return {encoder.name: encoder.record.spec.licence for encoder in model.encoders}
    return model.metadata.licences if isinstance(model, Exported) else {}
