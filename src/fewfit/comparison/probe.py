"""A probe trial: what `fewfit fit --backbone NAME` would estimate, on folds that all share."""

import time

import numpy as np

from fewfit.classifier.ridge import fit_head
from fewfit.comparison.networks import Candidate
from fewfit.comparison.peak_memory import PeakMemory
from fewfit.comparison.task import Task
from fewfit.comparison.trial import Measurement, TrialResult, TrialSettings
from fewfit.features.pipeline import Engine
from fewfit.fitting.cross_validation import held_out_scores
from fewfit.fitting.lesson import weighted_taps
from fewfit.hardware import cores, one_blas_thread
from fewfit.images.decode import decode
from fewfit.images.preprocessing import Preprocessing
from fewfit.runtime.batching import threaded


def probe(task: Task, network: Candidate, settings: TrialSettings) -> TrialResult:
    """Its time and memory are those of a first run, whatever the feature cache holds."""
    encoder = network.encoder(settings.size)
    (taps,) = weighted_taps([encoder])
    preprocessing = task.preprocessing(encoder.record.spec.preprocessing)
    with PeakMemory(settings.device) as memory:
        engine = encoder.engine(settings.device)
        enough = min(len(task), max(engine.batch, 4 * cores()))  # to keep every core busy
        _embed_uncached(engine, preprocessing, task, 1)  # which opens the network
        began = time.perf_counter()
        encoded = task.encoded(encoder, settings.device)
        if (timed := encoded.embedded) < enough:
            began, timed = time.perf_counter(), enough
            _embed_uncached(engine, preprocessing, task, enough)
        seconds = (time.perf_counter() - began) * len(task) / timed
        data = encoded.features, task.labels, task.groups
        rows, scores = held_out_scores(taps, *data, task.folds)
        began = time.perf_counter()
        head = fit_head(taps, *data)
        seconds += time.perf_counter() - began
        peak = memory.mb
    trainable = head.weight.size + head.bias.size
    measurement = Measurement(
        rows=tuple(rows.tolist()),
        hits=tuple((scores.argmax(axis=1) == task.labels[rows]).tolist()),
        parameters=encoder.record.parameters + trainable,
        trainable_parameters=trainable,
        train_seconds=seconds,
        peak_memory_mb=peak,
    )
    return TrialResult(measurements=(measurement,))


def _embed_uncached(engine: Engine, preprocessing: Preprocessing, task: Task, count: int) -> None:
    def one(row: int) -> np.ndarray:
        pixels = decode(task.images.sources[row], preprocessing)[None]
        return pixels if engine.batch else engine(pixels)

    with one_blas_thread():
        results = list(threaded(one, np.linspace(0, len(task) - 1, count).astype(int)))
        if engine.batch:
            engine(np.concatenate(results))
