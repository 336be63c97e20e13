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
from fewfit.report.model_curve import learning_curve
from fewfit.report.model_findings import find
from fewfit.report.model_pictures import Picture, fill_addresses
from fewfit.report.pages import render_page, write_page
from fewfit.runtime.exported import Exported
from fewfit.runtime.predictor import UNSURE_BELOW, Predictor

_GENERATOR = "fewfit model report"
_SAMPLES = 4


def check_report_output(path: Path) -> None:
    check_output(path, _is_report, "report")


def write_report(path: Path, page: str) -> None:
    check_report_output(path)
    write_page(path, page)


def fit_report(model: Classifier, title: str) -> str:
    """The page for a model that has just been fitted or taught."""
    record, training_set = model.record, model.training_set
    assert record
    test, caveat = record.test, model.settings.get("estimate_note")
    notes = (*record.notes, caveat) if caveat and model.estimate else record.notes
    return _render(
        model,
        record.validation or test,
        _samples(record.sources, training_set.names, training_set.labels),
        title=title,
        test=test if record.validation else None,
        notes=notes + (test.notes if test else ()),
        skipped=record.skipped + (test.skipped if test else ()),
        conflicts=checks.conflicts(model),
    )


def evaluation_report(model: Predictor, evaluation: Evaluation, title: str) -> str:
    """The page for a model's or an exported file's results on test images."""
    return _render(
        model,
        evaluation,
        _samples(evaluation.sources, evaluation.names, evaluation.labels),
        title=title,
        test=None,
        notes=evaluation.notes,
        skipped=evaluation.skipped,
        conflicts=[],
    )


def _render(
    model: Predictor,
    evaluation: Evaluation | None,
    samples: list[tuple[Picture, Picture]],
    **values: Any,
) -> str:
    findings = find(model, evaluation) if evaluation else None
    pictures = [picture for pair in samples for picture in pair]
    fill_addresses(pictures + (findings.pictures() if findings else []), model.preprocessing)
    fitted = model if isinstance(model, Classifier) else None
    return render_page(
        "model.html",
        {"percent": _percent, "counted": _counted},
        generator=_GENERATOR,
        model=model,
        fitted=fitted,
        evaluation=evaluation,
        findings=findings,
        curve=learning_curve(fitted) if fitted else None,
        samples=[pair for pair in samples if pair[0].address],
        licences=_licences(model),
        unsure_below=UNSURE_BELOW,
        **values,
    )


def _samples(
    sources: Sequence[Source | None], names: Sequence[str], labels: np.ndarray
) -> list[tuple[Picture, Picture]]:
    """An image of each of a few classes, as it is and as the network gets it."""
    at_hand = np.flatnonzero([source is not None for source in sources])
    firsts = at_hand[np.unique(labels[at_hand], return_index=True)[1]]
    return [
        (Picture(sources[row], names[row]), Picture(sources[row], names[row], as_input=True))
        for row in firsts[:: max(1, len(firsts) // _SAMPLES)][:_SAMPLES]
    ]


def _licences(model: Predictor) -> dict[str, str]:
    if isinstance(model, Classifier):
        return {encoder.name: encoder.record.spec.licence for encoder in model.encoders}
    return model.metadata.licences if isinstance(model, Exported) else {}


def _percent(share: float) -> str:
    """Whole percents, but 99.6% is never shown as 100%."""
    return f"{min(share, 0.999):.1%}" if 0.99 < share < 1 - 1e-9 else f"{share:.0%}"


def _counted(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def _is_report(path: Path) -> bool:
    if not path.is_file():
        return False
    with open(path, "rb") as file:
        return f'<meta name="generator" content="{_GENERATOR}">'.encode() in file.read(256)
