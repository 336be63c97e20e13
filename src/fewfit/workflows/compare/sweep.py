"""Running many trials: lightest first, each stored at once, and none able to end the rest."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fewfit.errors import FewfitError, WeightsUnavailableError
from fewfit.progress import log
from fewfit.workflows.compare.networks import Costs, Network, measure_costs
from fewfit.workflows.compare.probe import probe
from fewfit.workflows.compare.store import Store, Stored
from fewfit.workflows.compare.task import TEST, TRAIN, VALIDATION, Task
from fewfit.workflows.compare.trial import Findings, TrialSettings

# How much longer torch takes for an image than the compiled network does.
_TORCH_SLOWDOWN = {"int8": 2.5, "bfloat16": 1.0, "float32": 1.5}
_PASSES_A_STEP = 3  # one forward, and two backward


class Trial(NamedTuple):
    task: Task
    network: Network
    settings: TrialSettings

    @property
    def key(self) -> tuple[object, ...]:
        return self.task.fingerprint, self.network.identity, self.settings.model_dump_json()


@dataclass(frozen=True)
class Failure:
    status: str  # unavailable or failed
    reason: str


def run_trial(task: Task, network: Network, settings: TrialSettings) -> Findings:
    """All of its arguments and its result can be sent to another process."""
    if settings.tune == "probe":
        return probe(task, network, settings)
    from fewfit.workflows.compare.finetune import finetune

    return finetune(task, network, settings)


def find_costs(network: Network, settings: TrialSettings, store: Store) -> Costs | Failure:
    key = network.identity, settings.size, settings.device
    return store.get(Costs, key) or _attempt(
        lambda: measure_costs(network, settings.size, settings.device), network, key, store
    )


def run_trials(
    trials: Sequence[Trial], costs: dict[Network, Costs], store: Store
) -> list[Findings | Failure]:
    stored = [store.get(Findings, trial.key) for trial in trials]
    waiting = [trial for trial, found in zip(trials, stored, strict=True) if not found]
    if waiting:
        seconds = sum(expected_seconds(trial, costs[trial.network]) for trial in waiting)
        done = f" ({len(trials) - len(waiting)} are stored)" if len(waiting) < len(trials) else ""
        log.info("Trials to run: %d%s. Expect roughly %s.", len(waiting), done, _duration(seconds))
    outcomes: list[Findings | Failure] = []
    try:
        for number, (trial, found) in enumerate(zip(trials, stored, strict=True), start=1):
            if not found:
                names = trial.network.name, trial.settings.tune, trial.task.name
                log.info("Trial %d of %d: %s, %s, on %s", number, len(trials), *names)
            outcomes.append(found or _run(trial, store))
    finally:
        if finetuning := sys.modules.get("fewfit.workflows.compare.finetune"):
            finetuning.forget()
    return outcomes


def expected_seconds(trial: Trial, costs: Costs) -> float:
    """From the network's latency, if no rate is given up and no feature is cached."""
    task, settings, seconds = trial.task, trial.settings, costs.latency_ms / 1000
    if settings.tune == "probe":
        return len(task) * seconds
    seconds *= _TORCH_SLOWDOWN[costs.precision]
    if settings.tune == "head":
        return len(task) * seconds
    train, validation, test = (np.sum(task.folds == fold) for fold in (TRAIN, VALIDATION, TEST))
    epochs = max(settings.epochs) * len(settings.rates)
    return float(epochs * (_PASSES_A_STEP * train + validation) + test) * seconds


def _run(trial: Trial, store: Store) -> Findings | Failure:
    return _attempt(lambda: run_trial(*trial), trial.network, trial.key, store)


def _attempt(
    work: Callable[[], Stored], network: Network, key: tuple[object, ...], store: Store
) -> Stored | Failure:
    """A failure is not stored, so the next run tries again."""
    try:
        result = work()
    except Exception as error:  # other people's networks fail in any way
        reason = str(error) if isinstance(error, FewfitError) else repr(error)
        status = "unavailable" if isinstance(error, WeightsUnavailableError) else "failed"
        log.warning("Going on without %s. %s", network.name, reason)
        return Failure(status, reason)
    store.put(key, result)
    return result


def _duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(1, seconds):.0f} s"
    return f"{seconds / 60:.0f} minutes" if seconds < 5400 else f"{seconds / 3600:.1f} hours"
