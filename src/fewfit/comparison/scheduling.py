"""Which trials a comparison runs: none for a network that is ruled out, few for a clear loser."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from fewfit.backbones import catalogue
from fewfit.comparison.averaging import averages, network_row, tally
from fewfit.comparison.choosing import clear_losers, within
from fewfit.comparison.networks import Candidate, Costs
from fewfit.comparison.store import Store
from fewfit.comparison.sweep import Failure, Trial, find_costs, run_trials
from fewfit.comparison.task import Task
from fewfit.comparison.trial import TrialResult, TrialSettings
from fewfit.fitting.efforts import Limits
from fewfit.progress import log
from fewfit.report.comparison.rows import Row

if TYPE_CHECKING:
    from fewfit.cluster.transport import Cluster

SAMPLE_IMAGES, _SAMPLE_SHOTS = 300, 5
# A first round pays only if the whole is this many times the sample.
_WORTH_SAMPLING = 2.5
_OWN_RECIPE = (
    "These figures are for the paper's recipe. `fewfit fit` trains the network by its own, "
    "so go by the estimate that it prints."
)
_ON_CLUSTER = (
    "Trials ran on a Ray cluster, and their training times and memory are its workers'. "
    "Latency is this machine's."
)


@dataclass(frozen=True)
class Contest:
    tasks: Sequence[Task]
    settings: Sequence[TrialSettings]
    limits: Limits
    store: Store
    seed: int
    cluster: "Cluster | None" = None
    notes: set[str] = field(default_factory=set)  # filled as it runs

    def run(self, networks: Sequence[Candidate], *, only_within_limits: bool) -> list[Row]:
        """The rows of every data set, without averages."""
        costs: dict[Candidate, Costs] = {}
        rows = []
        for network in networks:
            found = self._admit(network, only_within_limits)
            if isinstance(found, Costs):
                costs[network] = found
            else:
                rows += [replace(found, dataset=task.name) for task in self.tasks]
        costs = dict(sorted(costs.items(), key=lambda item: item[1].latency_ms))
        tasks = self._with_relatives(costs)
        if tasks[0].finetuning:
            self.notes.add(_OWN_RECIPE)
        if self.settings[0].tune == "probe" and len(costs) > 1:
            dropped = self._first_round(tasks, costs)
            names = {row.backbone for row in dropped}
            costs = {network: own for network, own in costs.items() if network.name not in names}
            rows += dropped
        return rows + self._round(tasks, costs)

    def _with_relatives(self, costs: dict[Candidate, Costs]) -> Sequence[Task]:
        """All networks must meet the same folds, so the smallest finds the relatives for all."""
        size, device = self.settings[0].size, self.settings[0].device
        for network in sorted(costs, key=lambda each: costs[each].encoder_mb):
            with suppress(Exception):  # its own trials fail too, and give the reason
                encoder = network.encoder(size)
                return [task.related_by(encoder, device, self.seed) for task in self.tasks]
        return self.tasks

    def _admit(self, network: Candidate, only_within_limits: bool) -> Costs | Row:
        entry, max_mb = catalogue.find(network.name), self.limits.max_mb
        row = Row(network.name, licence=entry.licence if entry else None)
        if only_within_limits and entry and max_mb and entry.size_mb > max_mb:
            note = "Over --max-mb, so it was not downloaded. Its size is the catalogue's."
            return replace(row, size_mb=entry.size_mb, status="over limit", note=note)
        costs = find_costs(network, self.settings[0], self.store)
        if isinstance(costs, Failure):
            return replace(row, status=costs.status, note=costs.reason)
        row = network_row(network, costs, self.tasks)
        if only_within_limits and not within(row, self.limits):
            return replace(row, status="over limit", note="Name it with --backbone to score it.")
        return costs

    def _first_round(self, tasks: Sequence[Task], costs: dict[Candidate, Costs]) -> list[Row]:
        """The rows of the networks that a sample shows to be clearly worse than another."""
        samples = [
            task.sample(max(_SAMPLE_SHOTS, SAMPLE_IMAGES // task.classes), self.seed)
            for task in tasks
        ]
        if sum(map(len, tasks)) < _WORTH_SAMPLING * sum(map(len, samples)):
            return []
        log.info("A first round on %d images looks for clear losers.", sum(map(len, samples)))
        rows = self._round(samples, costs)
        losers = clear_losers(averages(rows, len(samples)), self.limits)
        note = "Clearly behind on a sample of the images, which its figures are for."
        return [replace(row, status="dropped", note=note) for row in rows if row.backbone in losers]

    def _round(self, tasks: Sequence[Task], costs: dict[Candidate, Costs]) -> list[Row]:
        trials = [
            Trial(task, network, settings)
            for network in costs
            for task in tasks
            for settings in self.settings
        ]
        known = {network: network_row(network, own, self.tasks) for network, own in costs.items()}
        outcomes = run_trials(trials, costs, self.store, self.cluster)
        if any(isinstance(found, TrialResult) and found.on_cluster for found in outcomes):
            self.notes.add(_ON_CLUSTER)
        return tally(trials, outcomes, known)
