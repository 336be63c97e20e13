"""The images that a page was given, read in the background while the user labels."""

import threading
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from fewfit.classifier.classifier import Classifier
from fewfit.classifier.rows import spread_over_classes
from fewfit.errors import FewfitError
from fewfit.fitting.self_training import SAMPLE
from fewfit.hardware import cores
from fewfit.images.sources import Source, as_source, hash_of, source_name
from fewfit.inputs.imageset import Skipped
from fewfit.progress import log
from fewfit.runtime.batching import threaded
from fewfit.sorting.networks import Networks, split_features
from fewfit.sorting.pool import Pool
from fewfit.web.labels import UserLabels
from fewfit.workflows.sort import listed_images

_MOST_KNOWN = 1500  # of a model's training images, which guesses learn from
# So many go through the small network, and then through the large, before the rest of the folder.
_FIRST_SMALL, _FIRST_LARGE = 200, 60
# Until the folder is read, the large networks get so many seconds and this share of the small
# one's. Otherwise a quick labeller would keep them busy, and the reading would stand still.
_LARGE_SECONDS, _LARGE_SHARE = 20.0, 0.3


class ServedFolder:
    """`sureness` gives that of each row's guess: the large networks see the unsure first."""

    def __init__(
        self,
        images: Path | None,
        photos: Path | None,
        saved: Classifier | None,
        networks: Callable[[list[Source]], Networks],
        labels: UserLabels,
        outputs: list[Path],
        seed: int,
    ) -> None:
        self._images, self._saved, self._labels = images, saved, labels
        self._started, self._outputs = time.time(), outputs
        files, self._photos = self._listed(images), self._listed(photos)
        self._networks = networks(files)
        saved_labels = saved.training_set.labels if saved else np.empty(0, int)
        known = spread_over_classes(saved_labels, _MOST_KNOWN)
        small, preprocessing = self._networks.small, self._networks.preprocessing
        self.pool = Pool(files, small, preprocessing, self._networks.device, seed, len(known))
        self._known = known
        self.known_names: dict[str, str] = {}  # of the saved model's images, by content hash
        self.unfamiliar: set[int] = set()  # rows, to the saved model
        self.sureness: Callable[[], np.ndarray] = lambda: np.empty(0)
        self.is_busy, self.has_large, self.fault = True, bool(self._networks.open_large), ""
        self._looked_for: set[str] = set()
        self._allowance = _LARGE_SECONDS
        self._wake, self._stopped = threading.Event(), False
        self._thread = threading.Thread(target=self._read, daemon=True)

    def start(self) -> None:
        self._thread.start()

    def wake(self) -> None:
        self._wake.set()

    def close(self) -> None:
        self._stopped = True
        self._wake.set()
        self._thread.join()

    def source(self, digest: str, *, checked: bool = False) -> Source | None:
        """Only an image that this page was given, or that was labelled on it.

        A file may have changed since it was read, and is then another picture: `checked` finds out.
        """
        source = self.pool.sources.get(digest)
        if source is not None and not (checked and hash_of(source) != digest):
            return source
        path = self._labels.now.record.paths.get(digest)
        if not path or hash_of(stored := as_source(path)) != digest:
            return None
        self.pool.sources[digest] = stored
        return stored

    def present(self) -> list[tuple[Source, int | str]]:
        """Each file that is in the folder now, with its row or the reason why it has none."""
        pool, found = self.pool, []
        positions = {source_name(source): position for position, source in enumerate(pool.files)}
        for source in self._listed(self._images, skipped=[]):  # they were logged at the start
            position = positions.get(source_name(source), -1) if self._is_as_it_was(source) else -1
            row: int | str | None = pool.file_rows.get(position, pool.unreadable.get(position))
            if row is None and (row := pool.rows.get(digest := hash_of(source))) is not None:
                pool.sources[digest] = source  # it has moved
            found.append((source, "added or changed since the start" if row is None else row))
        return found

    def _is_as_it_was(self, source: Source) -> bool:
        if not isinstance(source, Path):
            return True
        if not source.exists():
            return False
        return max((status := source.stat()).st_mtime, status.st_ctime) < self._started

    def _listed(self, place: Path | None, skipped: list[Skipped] | None = None) -> list[Source]:
        return listed_images(place, *self._outputs, skipped=skipped) if place else []

    def _read(self) -> None:
        try:
            if self._saved:
                self._take_model(self._saved)
            elif self._networks.open_large:  # which may take a download
                threading.Thread(target=self._open_large, daemon=True).start()
            while not self._stopped:
                self._wake.clear()
                if not self._read_some():
                    self.pool.settle()
                    self.is_busy = self.has_large and not self.pool.large
                    self._wake.wait()
        except (FewfitError, OSError) as error:
            self.fault = f"Stopped reading the images: {error}"
            log.warning("%s", self.fault)
        finally:
            self.is_busy = False

    def _open_large(self) -> None:
        try:
            assert self._networks.open_large
            self.pool.use_large(self._networks.open_large())
        except (FewfitError, OSError) as error:
            self.fault, self.has_large = f"Going on with the small network alone. {error}", False
            log.warning("%s", self.fault)
        self.wake()

    def _take_model(self, saved: Classifier) -> None:
        if self._networks.open_large:
            self.pool.use_large(self._networks.open_large())
        training_set = saved.training_set
        rows = {training_set.hashes[row]: row for row in self._known}
        self.known_names = {digest: training_set.names[row] for digest, row in rows.items()}
        features = training_set.features[list(rows.values())]
        self.pool.add_known(list(rows), *split_features(saved.encoders, features))
        wanted = set(training_set.hashes)
        for source, digest in zip(self._photos, threaded(hash_of, self._photos), strict=True):
            if self._stopped:
                return
            if digest in wanted:
                self.pool.sources[digest] = source

    def _read_some(self) -> bool:
        """One short step of what is most needed. False if nothing is left."""
        pool, known, batch = self.pool, self._labels.now, 2 * cores()
        labelled = [digest for digest in known.record.paths if digest in known.labels]
        if others := [at for at in labelled if at not in pool.rows and at not in self._looked_for]:
            self._looked_for.update(others := others[:64])
            pool.read_others([at for at in map(self.source, others) if at is not None])
            return True
        urgent = [pool.rows[digest] for digest in labelled if digest in pool.rows]
        urgent = [row for row in urgent if row not in pool.tried]
        urgent += self._untried()[: max(0, _FIRST_LARGE - len(pool.tried))]
        start = time.monotonic()
        is_large_turn = pool.large and urgent and pool.done >= _FIRST_SMALL and self._allowance > 0
        if pool.done < len(pool.files) and not is_large_turn:
            rows = pool.read_files(min(64, max(16, pool.done // 2)))
            self._note_unfamiliar([] if self.has_large else rows)
            self._allowance += _LARGE_SHARE * (time.monotonic() - start)
            return True
        rows = list(dict.fromkeys([*urgent, *self._untried(by_doubt=len(pool.tried) > SAMPLE)]))
        if not (pool.large and rows):
            return False
        pool.read_large(rows[:batch])
        self._note_unfamiliar(rows[:batch])
        self._allowance -= time.monotonic() - start
        return True

    def _untried(self, *, by_doubt: bool = False) -> list[int]:
        rows = [row for row in self.pool.positions if row not in self.pool.tried]
        if by_doubt and len(sureness := self.sureness()) > max(rows, default=0):
            rows.sort(key=sureness.tolist().__getitem__)
        return rows

    def _note_unfamiliar(self, rows: list[int]) -> None:
        """Their features are in the cache by now."""
        if self._saved and rows:
            found = self._saved.label([self.pool.sources[self.pool.hashes[row]] for row in rows])
            pairs = zip(rows, found, strict=True)
            self.unfamiliar.update(row for row, each in pairs if each.status == "unfamiliar")
