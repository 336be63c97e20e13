"""What a fit found, for `--json` and the printed text."""

from dataclasses import asdict
from typing import Any

from fewfit.classifier import checks
from fewfit.classifier.classifier import Classifier


def summarise(model: Classifier) -> dict[str, Any]:
    """What a fit found, as plain values."""
    record, held_out = model.record, checks.validation(model)
    assert record
    validation = held_out.summary() if held_out else None
    return {
        "estimate": asdict(model.estimate) if model.estimate else None,
        "balanced_accuracy": held_out.balanced_accuracy if held_out and model.estimate else None,
        "validation": validation,
        "decision": validation["decision"] if validation else None,
        "test": record.test.summary() if record.test else None,
        "classes": model.classes,
        "images": len(model.training_set),
        "unlabelled": len(model.unlabelled),
        "embedded": record.embedded,
        "skipped": [asdict(skipped) for skipped in record.skipped],
        "tables": list(record.tables),
        "suspects": validation["suspects"] if validation else [],
        "conflicts": checks.conflicts(model),
        "notes": fit_notes(model),
        "size_mb": round(model.size_mb, 2),
        "settings": {**model.settings, **_head_settings(model)},
    }


def fit_notes(model: Classifier) -> list[str]:
    record = model.record
    assert record
    caveat = model.settings.get("estimate_note") if model.estimate else None
    tested = record.test.notes if record.test else ()
    return [note for note in (*record.notes, caveat, *tested) if note]


def _head_settings(model: Classifier) -> dict[str, Any]:
    taps = zip(model.head.space.taps, model.head.mix.round(3).tolist(), strict=True)
    mix = [{"part": str(tap), "weight": weight} for tap, weight in taps]
    names = round(model.head.names.trust, 2) if model.head.names else None
    return {"ridge": model.head.ridge, "mix": mix, "trust_in_names": names}
