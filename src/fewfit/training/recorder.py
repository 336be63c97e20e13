"""Writing a run's folder as training goes on, so that a kill at any moment loses only minutes."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import safetensors.torch
from filelock import FileLock, Timeout
from torch import nn
from torch.utils.tensorboard import SummaryWriter

from fewfit.backbones.backbone import Backbone
from fewfit.backbones.spec import WEIGHTS_FILE
from fewfit.backbones.storage import save_backbone
from fewfit.errors import InputError
from fewfit.files import replacing_file, replacing_folder
from fewfit.progress import log
from fewfit.training.checkpoint import load_weights
from fewfit.training.history import Outcome
from fewfit.training.run import (
    HEAD_FILE,
    PRETRAINED_FOLDER,
    RUN_FILE,
    Run,
    Stage,
    read_run,
    write_run,
)


class Recorder:
    """The run in `folder`: the one there, if it has the wanted settings, or else a new one.

    Of several processes only one `writes`.
    """

    def __init__(self, folder: Path, wanted: Run, *, writes: bool) -> None:
        self.folder, self.writes = folder.resolve(), writes
        self._logged: dict[Stage, int] = {}
        self.run = read_run(folder) if (folder / RUN_FILE).exists() else wanted
        if differences := self.run.differences(wanted):
            raise InputError(
                f"{folder} holds a run with other settings: {'; '.join(differences)}. "
                "Repeat its command to go on with it, or choose another output folder."
            )
        self._is_edited = self.run.method_hash not in (None, wanted.method_hash)
        if self._is_edited:
            if self.run.state == "finished" or self.checkpoint("meta").exists():
                raise InputError(
                    f"The code of {wanted.settings.meta.method} has changed since it trained "
                    f"{folder}. Choose another output folder with -o, or restore the file."
                )
            self.run.method_hash = wanted.method_hash  # The old code has trained nothing yet.

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Create the folder, and keep other commands out of it."""
        if not self.writes:
            yield
            return
        if not (self.folder / RUN_FILE).exists():
            with replacing_folder(self.folder) as staged:
                write_run(staged, self.run)
        try:
            lock = FileLock(self.folder / ".lock").acquire(blocking=False)
        except Timeout:
            raise InputError(f"Another process is training {self.folder}. Wait for it.") from None
        with lock:
            if self._is_edited:
                write_run(self.folder, self.run)
            yield

    def checkpoint(self, stage: Stage) -> Path:
        return self.folder / f"{stage}-checkpoint.safetensors"

    def record_epoch(self, stage: Stage, outcome: Outcome) -> None:
        self.run.stages[stage] = outcome
        write_run(self.folder, self.run)
        epoch = outcome.epochs[-1]
        scores = [f"{name.replace('_', ' ')} {loss:.3f}" for name, loss in epoch.losses.items()]
        scores += [] if epoch.validation is None else [f"validation {epoch.validation:.2%}"]
        log.info("%s, epoch %d: %s", stage, epoch.epoch, ", ".join(scores))
        self._write_tensorboard(stage, outcome)

    def _write_tensorboard(self, stage: Stage, outcome: Outcome) -> None:
        # A resumed run logs its earlier epochs again; `purge_step` hides their first entries.
        first = self._logged.get(stage, 0)
        if first > outcome.epochs[-1].epoch:
            return
        with SummaryWriter(str(self.folder / "tensorboard" / stage), purge_step=first) as writer:
            for epoch in outcome.epochs:
                for name, value in (epoch.losses | {"validation": epoch.validation}).items():
                    if epoch.epoch >= first and value is not None:
                        writer.add_scalar(name, value, epoch.epoch)
        self._logged[stage] = outcome.epochs[-1].epoch + 1

    def finish_pretraining(self, backbone: Backbone, head: nn.Module, outcome: Outcome) -> None:
        self.run.stages["pretrain"], self.run.state = outcome, "meta"
        if self.writes:
            # A kill just after the last checkpoint leaves that epoch unlogged.
            self._write_tensorboard("pretrain", outcome)
            with replacing_folder(self.folder / PRETRAINED_FOLDER) as staged:
                save_backbone(backbone, staged)
                _save_head(head, staged)
            write_run(self.folder, self.run)
            self.checkpoint("pretrain").unlink(missing_ok=True)

    def borrow_pretraining(self, backbone: Backbone, head: nn.Module, lender: Run) -> None:
        """Record another run's pre-trained stage as this one's, with the settings that made it."""
        source = {"from_run": self.run.settings.pretrain.from_run}
        pretrain = lender.settings.pretrain.model_copy(update=source)
        self.run.settings = self.run.settings.model_copy(update={"pretrain": pretrain})
        self.finish_pretraining(backbone, head, lender.stages["pretrain"])

    def finish(self, backbone: Backbone, head: object, outcome: Outcome | None) -> None:
        if outcome:
            self.run.stages["meta"] = outcome
        self.run.state = "finished"
        if self.writes:
            if outcome:
                self._write_tensorboard("meta", outcome)
            save_backbone(backbone, self.folder)
            if isinstance(head, nn.Module):
                _save_head(head, self.folder)
            write_run(self.folder, self.run)
            self.checkpoint("meta").unlink(missing_ok=True)


def _save_head(head: nn.Module, folder: Path) -> None:
    weights = {name: value.cpu().contiguous().clone() for name, value in head.state_dict().items()}
    with replacing_file(folder / HEAD_FILE) as staged:
        staged.write_bytes(safetensors.torch.save(weights))


def load_pretrained(run_folder: Path, network: nn.Module, head: nn.Module) -> None:
    """Give `network` and `head` the weights that a run's pre-training ended with."""
    load_weights(network, run_folder, f"{PRETRAINED_FOLDER}/{WEIGHTS_FILE}")
    load_weights(head, run_folder, f"{PRETRAINED_FOLDER}/{HEAD_FILE}")
