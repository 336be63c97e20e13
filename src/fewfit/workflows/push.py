"""Say what a model holds of its images, then upload it to the hub with a card."""

import os
import tempfile
from dataclasses import dataclass
from pathlib import Path

from fewfit.errors import InputError
from fewfit.progress import log
from fewfit.runtime.predictor import Predictor
from fewfit.shipping import hub
from fewfit.shipping.card import contents_in_words, model_card
from fewfit.workflows.saving import as_classifier, as_teachable


@dataclass(frozen=True)
class Pushed:
    """Where a model now is.

    Attributes:
        name: `hf-hub:OWNER/NAME`, which serves wherever a model's folder does.
        url: Its page.
        commit: This version. Add it to the name after an `@` to keep to it.
        private: Whether the repository is private.
        teachable: Whether its images' features and file names went with it.
        size_mb: Of the model as it was uploaded.
    """

    name: str
    url: str
    commit: str
    private: bool
    teachable: bool
    size_mb: float


def push(
    model: Predictor | str | os.PathLike[str],
    name: str,
    *,
    public: bool = False,
    teachable: bool = False,
) -> Pushed:
    """Upload a model to the Hugging Face Hub, with a model card made from its fit.

    Args:
        model: A model, or its folder.
        name: `OWNER/NAME`. The repository is made if it does not exist.
        public: Let anyone download it. Without this, a public repository is refused.
        teachable: Also upload each training image's features, file name, hash and signature.
            `teach` needs them; predictions do not.

    Returns:
        Its name on the hub, and this version's commit.
    """
    repository, revision = hub.parsed(name)
    if revision:
        raise InputError(f"A model is pushed to the main branch. Leave out @{revision}.")
    whole = as_teachable(model) if teachable else as_classifier(model)
    shared = whole if teachable else whole.without_images()
    log.warning("A model holds its images' features and file names. %s", contents_in_words(shared))
    # Written anew, so that nothing else in or beside the model's folder can go with it.
    with tempfile.TemporaryDirectory() as scratch:
        shared.save(folder := Path(scratch, "model"))
        card = model_card(shared, repository, whole.training_set)
        (folder / hub.CARD_FILE).write_text(card, encoding="utf-8", errors="backslashreplace")
        url, commit, private = hub.upload(folder, repository, public=public)
    return Pushed(hub.PREFIX + repository, url, commit, private, teachable, shared.size_mb)
