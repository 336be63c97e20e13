"""A probe trial: what `fewfit fit --backbone NAME` would estimate, on folds that all share."""

import time

from fewfit.classifier.ridge import fit_head
from fewfit.comparison.networks import Candidate
from fewfit.comparison.peak_memory import PeakMemory
from fewfit.comparison.task import Task
from fewfit.comparison.trial import Measurement, TrialResult, TrialSettings, by_picture
from fewfit.errors import InputError
from fewfit.fitting.cross_validation import held_out_scores
from fewfit.fitting.embedding import encode_set
from fewfit.fitting.lesson import weighted_taps


def probe(task: Task, network: Candidate, settings: TrialSettings) -> TrialResult:
    encoder = network.encoder(settings.size)
    (taps,) = weighted_taps([encoder])
    preprocessing = task.preprocessing(encoder.record.spec.preprocessing)
    with PeakMemory(settings.device) as memory:
        encoder.engine(settings.device)
        began = time.perf_counter()
        encoded = encode_set([encoder], preprocessing, task.images, settings.device)
        seconds = time.perf_counter() - began
        if encoded.hashes != tuple(task.hashes):
            raise InputError(f"Images of {task.name} changed during the comparison. Run it again.")
        data = encoded.features, task.labels, task.groups
        rows, scores = held_out_scores(taps, *data, task.folds)
        began = time.perf_counter()
        head = fit_head(taps, *data)
        seconds += time.perf_counter() - began
        peak = memory.mb
    labels, trainable = task.labels[rows], head.weight.size + head.bias.size
    measurement = Measurement(
        hits=tuple(by_picture(scores.argmax(axis=1) == labels, labels, task.groups[rows])),
        parameters=encoder.record.parameters + trainable,
        trainable_parameters=trainable,
        train_seconds=seconds,
        peak_memory_mb=peak,
        cached_images=len(task) - encoded.embedded,
    )
    return TrialResult(measurements=(measurement,))
