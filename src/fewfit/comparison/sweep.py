"""Running many trials: lightest first, each stored at once, and none able to end the rest."""

import sys
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fewfit.comparison.networks import Candidate, Costs, measure_costs
from fewfit.comparison.probe import probe
from fewfit.comparison.store import Store, Stored
from fewfit.comparison.task import TEST, TRAIN, VALIDATION, Task
from fewfit.comparison.trial import TrialResult, TrialSettings
from fewfit.errors import FewfitError, WeightsUnavailableError
from fewfit.progress import log

if TYPE_CHECKING:
    from fewfit.cluster.transport import Cluster

# How much longer torch takes for an image than the compiled network does.
_TORCH_SLOWDOWN = {"int8": 2.5, "bfloat16": 1.0, "float32": 1.5}
_PASSES_A_STEP = 3  # one forward, and two backward


class Trial(NamedTuple):
    task: Task
    network: Candidate
    settings: TrialSettings

    @property
    def key(self) -> tuple[object, ...]:
        return self.task.fingerprint, self.network.identity, self.settings.model_dump_json()

    def __str__(self) -> str:
        return f"{self.network.name}, {self.settings.tune}, on {self.task.name}"


Finished = Generator[tuple[Trial, TrialResult | Exception], None, None]


@dataclass(frozen=True)
class Failure:
    status: str  # unavailable or failed
    reason: str


def run_trial(task: Task, network: Candidate, settings: TrialSettings) -> TrialResult:
    """All of its arguments and its result can be sent to another process."""
    if settings.tune == "probe":
        return probe(task, network, settings)
    from fewfit.comparison.finetune import finetune

    return finetune(task, network, settings)


def find_costs(network: Candidate, settings: TrialSettings, store: Store) -> Costs | Failure:
    key = network.identity, settings.size, settings.device
    if stored := store.get(Costs, key):
        return stored
    try:
        costs: Costs | Exception = measure_costs(network, settings.size, settings.device)
    except Exception as error:  # other people's networks fail in any way
        costs = error
    return _keep(costs, network, key, store)


def run_trials(
    trials: Sequence[Trial],
    costs: dict[Candidate, Costs],
    store: Store,
    cluster: "Cluster | None" = None,
) -> list[TrialResult | Failure]:
    outcomes: dict[Trial, TrialResult | Failure] = {
        trial: found for trial in trials if (found := store.get(TrialResult, trial.key))
    }
    waiting = [trial for trial in dict.fromkeys(trials) if trial not in outcomes]
    if waiting:
        seconds = sum(expected_seconds(trial, costs[trial.network]) for trial in waiting)
        done = f" ({len(outcomes)} are stored)" if outcomes else ""
        time = _duration(seconds) + (" on this machine alone" if cluster else "")
        log.info("Trials to run: %d%s. Expect roughly %s.", len(waiting), done, time)
    with closing(_run_on(cluster, waiting) if cluster else _run_here(waiting)) as finished:
        for trial, outcome in finished:
            outcomes[trial] = _keep(outcome, trial.network, trial.key, store)
    return [outcomes[trial] for trial in trials]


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


def _run_here(trials: Sequence[Trial]) -> Finished:
    try:
        for number, trial in enumerate(trials, start=1):
            log.info("Trial %d of %d: %s", number, len(trials), trial)
            try:
                outcome: TrialResult | Exception = run_trial(*trial)
            except Exception as error:
                outcome = error.with_traceback(None)  # whose frames hold the trial's memory
            yield trial, outcome
    finally:
        if finetuning := sys.modules.get("fewfit.comparison.finetune"):
            finetuning.forget()


def _run_on(cluster: "Cluster", trials: Sequence[Trial]) -> Finished:
    from fewfit.comparison.remote import run_on

    for number, (trial, outcome) in enumerate(run_on(cluster, trials), start=1):
        log.info("Trial %d of %d has ended: %s", number, len(trials), trial)
        yield trial, outcome


def _keep(
    outcome: Stored | Exception, network: Candidate, key: tuple[object, ...], store: Store
) -> Stored | Failure:
    """A failure is not stored, so the next run tries again."""
    if isinstance(outcome, Exception):
        reason = str(outcome) if isinstance(outcome, FewfitError) else repr(outcome)
        status = "unavailable" if isinstance(outcome, WeightsUnavailableError) else "failed"
        log.warning("Going on without %s. %s", network.name, reason)
        return Failure(status, reason)
    store.put(key, outcome)
    return outcome


def _duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(1, seconds):.0f} s"
    return f"{seconds / 60:.0f} minutes" if seconds < 5400 else f"{seconds / 3600:.1f} hours"
