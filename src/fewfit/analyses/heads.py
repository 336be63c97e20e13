"""Which heads score an encoder: those that were named, with any weights that its run trained."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from fewfit.analyses.encoders import EncoderUnderTest, numbered
from fewfit.datasets.split import Split
from fewfit.errors import InputError
from fewfit.extras import require
from fewfit.heads import HEAD_CLASSES, HEADS, Head
from fewfit.heads.lookup import construct, find_class, resolve_name
from fewfit.heads.protocol import checked, what_it_reads
from fewfit.heads.simpleshot import SimpleShot
from fewfit.training.run import HEAD_FILE

Heads = str | Head | Sequence[str | Head] | Mapping[str, str | Head]

# The head that an encoder's run was meta-trained through, or else prototypes.
OWN = "own"


def assign_heads(
    heads: Heads, encoders: Sequence[EncoderUnderTest], images: Split, device: str
) -> dict[EncoderUnderTest, dict[str, Head]]:
    """Each encoder's heads by name.

    A head that some of these runs trained goes with those runs alone, and an encoder that is left
    with no head gets its own.
    """
    named = _named(heads)
    typed = [head for head in named.values() if isinstance(head, str)]
    assigned = {}
    for encoder in encoders:
        own = _own_head(encoder, typed)
        wanted = {name: head for name, head in named.items() if _suits(head, encoder, encoders)}
        assigned[encoder] = {
            (own or name) if name == OWN else name: _open(name, head, own, encoder, images, device)
            for name, head in (wanted or {OWN: OWN}).items()
        }
    return assigned


def lacks_centre(head: Head) -> bool:
    return isinstance(head, SimpleShot) and head.centre is None


def centred(head: Any, centre: Any) -> Head:
    return replace(head, centre=centre) if lacks_centre(head) else head


def _named(heads: Heads) -> dict[str, str | Head]:
    if not isinstance(heads, Mapping):
        given: Sequence[Any] = heads if isinstance(heads, list | tuple) else [heads]
        resolved = map(_resolved, given)
        heads = numbered((h if isinstance(h, str) else type(h).__name__, h) for h in resolved)
    if not heads:
        raise InputError("No head was given. Name one, such as prototype.")
    return {name: _resolved(head) for name, head in heads.items()}


def _resolved(head: str | Head) -> str | Head:
    return resolve_name(head, [OWN, *HEAD_CLASSES], "head") if isinstance(head, str) else head


def _own_head(encoder: EncoderUnderTest, typed: Sequence[str]) -> str | None:
    """A name that is safe to import: one of fewfit's, or what the user typed. Never the run's."""
    if encoder.head is None:
        return "prototype"
    return next((name for name in [*HEAD_CLASSES, *typed] if encoder.trained(name)), None)


def _suits(head: object, encoder: EncoderUnderTest, encoders: Sequence[EncoderUnderTest]) -> bool:
    if not isinstance(head, str) or head in HEADS:
        return True
    return encoder.trained(head) or not any(other.trained(head) for other in encoders)


def _open(
    name: str, head: Any, own: str | None, encoder: EncoderUnderTest, images: Split, device: str
) -> Head:
    if not isinstance(head, str):
        return _placed(checked(head, name), device)
    method = own if head == OWN else head
    if method is None:
        raise InputError(
            f"{encoder.name} was trained through {encoder.head}, which is not fewfit's code. To "
            f"import it and score with it, add --head {encoder.head}; or give --head prototype."
        )
    if method not in ("prototype", "euclidean"):
        require("torch", f"The head {method}")
    if method in HEADS and not encoder.trained(method):
        return HEADS[method]
    return _placed(_build(method, encoder, images, device), device)


def _build(method: str, encoder: EncoderUnderTest, images: Split, device: str) -> Head:
    from torch import nn

    from fewfit.evaluation.episode_inputs import head_offers
    from fewfit.training.checkpoint import load_weights
    from fewfit.training.seeding import seeded

    kind, trained = find_class(HEAD_CLASSES.get(method, method)), encoder.trained(method)
    if getattr(kind, "needs_training", False) and not trained:
        raise InputError(
            f"{method} has weights that only training gives, and {encoder.name} has none for it. "
            f"Train a run with --set meta.method={method}"
        )
    options = encoder.run.settings.meta.options if encoder.run and trained else {}
    offers = head_offers(what_it_reads(kind), encoder.copy_on(device, images))
    with seeded(0):
        head = construct(kind, offers, options)
    if trained and encoder.folder and isinstance(head, nn.Module):
        load_weights(head, encoder.folder, HEAD_FILE)
    return checked(head, method)


def _placed(head: Any, device: str) -> Head:
    is_module = hasattr(head, "state_dict") and hasattr(head, "eval")
    return copy.deepcopy(head).to(device).eval() if is_module else head
