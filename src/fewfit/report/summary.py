"""What a fit found, for `--json` and the printed text."""

from dataclasses import asdict
from typing import Any

from fewfit.classifier import checks
from fewfit.classifier.classifier import Classifier


def summarise(model: Classifier) -> dict[str, Any]:
    """What a fit found, as plain values."""
    record = model.record
    assert record
    taps = zip(model.head.space.taps, model.head.mix.round(3).tolist(), strict=True)
    mix = [{"part": str(tap), "weight": weight} for tap, weight in taps]
    tested = record.test.notes if record.test else ()
    notes = [*record.notes, model.settings.get("estimate_note"), *tested]
    return {
        "estimate": asdict(model.estimate) if model.estimate else None,
        "balanced_accuracy": record.validation.balanced_accuracy if record.validation else None,
        "test": record.test.summary() if record.test else None,
        "classes": model.classes,
        "images": len(model.training_set),
        "embedded": record.embedded,
        "skipped": [asdict(skipped) for skipped in record.skipped],
        "tables": list(record.tables),
        "suspects": [asdict(suspect) for suspect in checks.suspects(model)],
        "conflicts": checks.conflicts(model),
        "notes": [note for note in notes if note],
        "size_mb": round(model.size_mb, 2),
        "settings": {**model.settings, "ridge": model.head.ridge, "mix": mix},
    }
