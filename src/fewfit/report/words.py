"""What stands beside a headline, in the same sentences for a terminal and for a page."""

from collections.abc import Callable

from fewfit.evaluation.decisions import Decision
from fewfit.evaluation.held_out import Evaluation

Quote = Callable[[str], str]  # what a class's name goes through


def percent(share: float) -> str:
    """Whole percents, but 99.6% is never shown as 100%, nor 0.4% as 0%."""
    if 0.99 < share < 1 - 1e-9 or 1e-9 < share < 0.01:
        return f"{min(max(share, 0.001), 0.999):.1%}"
    return f"{share:.0%}"


def counted(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def scope(evaluation: Evaluation) -> str:
    """What the figure was measured on."""
    images = counted(len(evaluation.labels), "image")
    if evaluation.protocol == "training":
        return f"{images} that it learnt from"
    if not evaluation.untested:
        return images
    known = evaluation.probabilities.shape[1]
    return f"{images} of only {known - len(evaluation.untested)} of the {known} classes"


def particulars(evaluation: Evaluation, quote: Quote = str) -> list[str]:
    """The counts behind the headline, and what it must be held against."""
    images, classes = len(evaluation.labels), len(evaluation.class_results)
    weakest, commonest = evaluation.weakest, evaluation.commonest
    lines = [f"Right: {_share(evaluation.right, images)}."]
    if weakest.right < weakest.images and classes > 1:
        right = _share(weakest.right, weakest.images)
        lines[0] += f" Weakest class: {quote(weakest.name)}, {right}."
    if evaluation.estimate.balanced:
        lines.append(
            f"Always answering {quote(commonest.name)} would get "
            f"{_share(commonest.images, images)}, or {percent(1 / classes)} with each class "
            "counted alike."
        )
    return lines + _decision(evaluation, quote)


def _decision(evaluation: Evaluation, quote: Quote) -> list[str]:
    decision = evaluation.decision
    if not decision or not (result := evaluation.class_results.get(decision.positive)):
        return []
    name, others = quote(result.name), len(evaluation.labels) - result.images
    caught = (
        f"Set to catch {percent(decision.recall)} of {name}: "
        f"it caught {_share(result.right, result.images)}"
    )
    if others:
        caught += f", with false alarms on {_share(result.answered - result.right, others)} others"
    if result.roc:
        caught += f". AUROC {result.roc.auroc:.2f}"
    promise = [_promise(decision)] if evaluation.protocol == "cross-validation" else []
    return [f"{caught}.", *promise]


def _promise(decision: Decision) -> str:
    least = (
        f"{counted(decision.examples, 'example')} can promise no more than "
        f"{percent(decision.promised)} caught, at 95% confidence."
    )
    if decision.examples >= decision.examples_needed:
        return f"{least} For a higher promise, raise --recall."
    return f"{least} To promise {percent(decision.recall)} takes {decision.examples_needed}."


def _share(part: int, whole: int) -> str:
    return f"{part:,} of {whole:,} ({percent(part / whole)})"
