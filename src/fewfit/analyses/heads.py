"""Which heads score an encoder: those that were named, with any weights that its run trained."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from fewfit.analyses.encoders import EncoderUnderTest, numbered
from fewfit.datasets.split import Split
from fewfit.errors import InputError
from fewfit.extras import require
from fewfit.heads import HEAD_CLASSES, HEADS, Head
from fewfit.heads.lookup import construct, find_class, resolve_name, source_hash
from fewfit.heads.protocol import checked, what_it_reads
from fewfit.heads.simpleshot import SimpleShot
from fewfit.training.run import HEAD_FILE

Heads = str | Head | Sequence[str | Head] | Mapping[str, str | Head]

# The head that an encoder's run was meta-trained through, or else prototypes.
OWN = "own"


@dataclass(frozen=True)
class HeadUnderTest:
    head: Head
    untrained: bool = False  # it has parameters, and no run gave it weights
    edited: bool = False  # its file is not the one that the run was trained with


def assign_heads(
    heads: Heads, encoders: Sequence[EncoderUnderTest], images: Split, device: str, seed: int = 0
) -> dict[EncoderUnderTest, dict[str, HeadUnderTest]]:
    """Each encoder's heads by name.

    A head that some of these runs trained goes with those runs alone, and an encoder that is left
    with no head gets its own.
    """
    named = _named(heads)
    typed = [head for head in named.values() if isinstance(head, str)]
    assigned = {}
    for encoder in encoders:
        own = _own_head(encoder, typed)
        others = [other for other in encoders if other is not encoder]
        wanted = {name: h for name, h in named.items() if _suits(h, encoder, others, typed)}
        build = partial(_build, encoder=encoder, images=images, device=device, seed=seed)
        assigned[encoder] = {
            (own or name) if name == OWN else name: (
                build(_method(head, own, encoder))
                if isinstance(head, str)
                else HeadUnderTest(_placed(checked(head, name), device))
            )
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
    names = sorted([*HEAD_CLASSES, *typed], key=lambda name: name != encoder.head)
    return next(filter(encoder.trained, names), None)


def _suits(
    head: object,
    encoder: EncoderUnderTest,
    others: Sequence[EncoderUnderTest],
    typed: Sequence[str],
) -> bool:
    if not isinstance(head, str) or head in HEADS:
        return True
    # Of v1/mine.py:Head and v2/mine.py:Head, each run takes the one that it names.
    is_namesake = encoder.head != head and encoder.head in typed
    return (encoder.trained(head) and not is_namesake) or not any(o.trained(head) for o in others)


def _method(head: str, own: str | None, encoder: EncoderUnderTest) -> str:
    method = own if head == OWN else head
    if method is None:
        raise InputError(
            f"{encoder.name} was trained through {encoder.head}, which is not fewfit's code. To "
            f"import it and score with it, add --head {encoder.head}; or give --head prototype."
        )
    return method


def _build(
    method: str, encoder: EncoderUnderTest, images: Split, device: str, seed: int
) -> HeadUnderTest:
    if method not in ("prototype", "euclidean"):
        require("torch", f"The head {method}")
    if method in HEADS and not encoder.trained(method):
        return HeadUnderTest(HEADS[method])
    from torch import nn

    from fewfit.evaluation.episode_inputs import head_offers
    from fewfit.training.checkpoint import load_weights
    from fewfit.training.objectives import Objective
    from fewfit.training.seeding import seeded

    kind, trained = find_class(HEAD_CLASSES.get(method, method)), encoder.trained(method)
    code = source_hash(kind)
    if issubclass(kind, Objective):
        raise InputError(
            f"{method} is an objective, not a head. Train a run with --set meta.method={method}, "
            "and score that run without --head."
        )
    if getattr(kind, "needs_training", False) and not trained:
        raise InputError(
            f"{method} has weights that only training gives, and {encoder.name} has none for it. "
            f"Train a run with --set meta.method={method}"
        )
    run, backbone = encoder.run if trained else None, encoder.copy_on(device, images)
    edited = run is not None and run.method_hash not in (None, code)
    offers = head_offers(what_it_reads(kind), backbone)
    with seeded(seed):
        head = checked(construct(kind, offers, run.settings.meta.options if run else {}), method)
    if not isinstance(head, nn.Module):
        return HeadUnderTest(_placed(head, device), edited=edited)
    if run and encoder.folder:
        if not (encoder.folder / HEAD_FILE).exists():
            raise InputError(
                f"{encoder.name} has no {HEAD_FILE} for {method}. Restore that file, or the code "
                "that the run was trained with."
            )
        load_weights(head, encoder.folder, HEAD_FILE, method)
    untrained = not run and bool(set(head.parameters()) - set(backbone.network.parameters()))
    return HeadUnderTest(_placed(head, device), untrained, edited)


def _placed(head: Any, device: str) -> Head:
    is_module = hasattr(head, "state_dict") and hasattr(head, "eval")
    return copy.deepcopy(head).to(device).eval() if is_module else head
