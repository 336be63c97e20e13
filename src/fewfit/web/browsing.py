"""The routes that show the folder: what to label next, all of it, groups, and the pictures."""

from collections.abc import Container, Sequence
from typing import Annotated, Literal

import numpy as np
from fastapi import APIRouter, HTTPException, Query, Response
from pydantic import BaseModel, Field

from fewfit.classifier.training_set import short_name
from fewfit.images.decode import thumbnail
from fewfit.images.names import class_name
from fewfit.images.sources import Source, source_name
from fewfit.report.model_pictures import compress
from fewfit.sorting.networks import describe_names
from fewfit.sorting.suggesting import SCREEN, best_rows, groups
from fewfit.web.answers import NEIGHBOURS, Details, Labelled, Neighbour, picture_address
from fewfit.web.learner import Guesses
from fewfit.web.questions import open_rows
from fewfit.web.session import LabellingSession

PICTURE_SIDE, _LARGE_SIDE = 384, 1600
_GROUPS, _OF_A_GROUP, _MOST_COMPARED = 10, 6, 1000

View = Literal[
    "suggested", "all", "labelled", "guessed", "unsure", "unfamiliar", "skipped", "unreadable"
]


class Images(BaseModel):
    images: list[Labelled]
    next: int | None = Field(description="The `start` of the next page.")
    total: int


def routes(labelling: LabellingSession) -> APIRouter:
    router, pool = APIRouter(), labelling.pool

    @router.get("/images")
    def list_images(
        view: View = "suggested",
        start: Annotated[int, Query(ge=0)] = 0,
        count: Annotated[int, Query(ge=1, le=100)] = SCREEN,
        label: str = "",
        words: Annotated[str, Query(max_length=200)] = "",
    ) -> Images:
        """A page of images with their guesses: the most useful to label, or those of a status."""
        end = start + count
        if view == "unreadable":
            files = sorted(pool.unreadable.copy().items())
            images = [_unreadable(pool.files[at], reason) for at, reason in files[start:end]]
            return Images(images=images, next=end if end < len(files) else None, total=len(files))
        guesses = labelling.learner.current(
            with_all_read=len(labelling.learner.guesses.labels) < 100
        )
        screen = labelling.questions.next_screen(guesses) if view == "suggested" else {}
        hashes = list(screen) if view == "suggested" else _listed(labelling, guesses, view, label)
        if words.strip():
            hashes = _searched(labelling, guesses, hashes, words.strip())
        at_random = {digest for digest, asked in screen.items() if asked.at_random}
        images = _described(labelling, guesses, hashes[start:end], at_random)
        return Images(images=images, next=end if end < len(hashes) else None, total=len(hashes))

    @router.post("/images")
    def describe_images(ids: list[str]) -> list[Labelled]:
        """The labels and latest guesses of images, by a JSON list of their content hashes."""
        guesses = labelling.learner.current()
        asked = guesses.known.record.questions
        return _described(labelling, guesses, ids, {at for at in asked if asked[at].at_random})

    @router.get("/groups")
    def list_groups() -> list[Images]:
        """Groups of similar images that have no label, with the most typical of each."""
        guesses = labelling.learner.current(with_all_read=True)
        found = groups(guesses.features, np.array(open_rows(pool, guesses), int), _GROUPS)
        shown = [[pool.hashes[row] for row in rows[:_OF_A_GROUP]] for rows in found]
        return [
            Images(images=_described(labelling, guesses, hashes), next=None, total=len(rows))
            for hashes, rows in zip(shown, found, strict=True)
        ]

    @router.get("/images/{id}", response_class=Response)
    def picture(id: str, large: bool = False) -> Response:
        """A small copy of an image that the server was given, by its content hash."""
        if (source := labelling.folder.source(id, checked=True)) is None:
            raise HTTPException(404, "There is no such image.")
        side = _LARGE_SIDE if large else PICTURE_SIDE
        data, media_type = compress(thumbnail(source, side, pool.preprocessing.value_range))
        return Response(data, 200, {"Cache-Control": "private, max-age=3600"}, media_type)

    return router


def _listed(labelling: LabellingSession, guesses: Guesses, view: View, label: str) -> list[str]:
    """Your own labels and skips with the newest first, the unsure by doubt, the rest by name."""
    pool, known = labelling.pool, guesses.known
    positions = pool.positions.copy()
    rows = {pool.hashes[row]: row for row in sorted(positions, key=positions.__getitem__)}
    if view == "labelled":
        at_hand = dict.fromkeys([*reversed(known.record.paths), *pool.sources.copy()])
        hashes = [digest for digest in at_hand if digest in known.labels]
    elif view == "skipped":
        hashes = [digest for digest in reversed(known.record.skipped) if digest in rows]
    else:
        hashes = [digest for digest in rows if view == "all" or digest not in known.labels]
    if view in ("unsure", "unfamiliar"):
        hashes = [at for at in hashes if labelling.status(guesses, rows[at]) == view]
        hashes.sort(key=lambda at: guesses.of(rows[at])[1])
    if label:
        hashes = [at for at in hashes if known.labels.get(at, guesses.of(rows.get(at))[0]) == label]
    return hashes


def _searched(
    labelling: LabellingSession, guesses: Guesses, hashes: list[str], words: str
) -> list[str]:
    """Files with these words in their names, and then the images that look most like them."""
    pool, features, wanted = labelling.pool, guesses.features, words.casefold()
    found = [at for at in hashes if wanted in _name(labelling, at).casefold()]
    if labelling.learner.understands_words and len(features.large_rows):
        cosines = features.embeddings @ describe_names([words], pool.large)[0]
        listed = set(hashes)
        ranked = (pool.hashes[row] for row in features.large_rows[np.argsort(-cosines)])
        found += [digest for digest in ranked if digest in listed]
    return list(dict.fromkeys(found))


def _described(
    labelling: LabellingSession,
    guesses: Guesses,
    hashes: Sequence[str],
    at_random: Container[str] = (),
) -> list[Labelled]:
    known, images = guesses.known, []
    for digest in hashes:
        row = labelling.pool.rows.get(digest)
        label, confidence = guesses.of(row)
        shares = [] if label is None else guesses.probabilities[row].tolist()  # type: ignore[index]
        details = Details(
            id=digest,
            picture=picture_address(labelling, digest),
            given=known.labels.get(digest),
            skipped=digest in known.record.skipped,
            at_random=digest in at_random,
            neighbours=_closest(labelling, guesses, row),
        )
        images.append(
            Labelled(
                name=_name(labelling, digest),
                label=label,
                confidence=None if label is None else confidence,
                status=labelling.status(guesses, row),
                reason="",
                probabilities=dict(zip(guesses.names, shares, strict=False)),
                details=details,
            )
        )
    return images


def _closest(labelling: LabellingSession, guesses: Guesses, row: int | None) -> list[Neighbour]:
    if row is None or row >= len(guesses.labels):
        return []
    others = np.setdiff1d(np.flatnonzero(guesses.labels >= 0), [row])
    rows = best_rows(guesses.features, np.array([row, *others[-_MOST_COMPARED:]]))
    others, cosines = others[-_MOST_COMPARED:], rows[1:] @ rows[0]
    found = [
        (labelling.pool.hashes[others[i]], cosines[i]) for i in np.argsort(-cosines)[:NEIGHBOURS]
    ]
    return [
        Neighbour(
            name=_name(labelling, digest),
            label=guesses.known.labels[digest],
            similarity=float(cosine),
            picture=picture_address(labelling, digest),
        )
        for digest, cosine in found
    ]


def _name(labelling: LabellingSession, digest: str) -> str:
    source, record = labelling.pool.sources.get(digest), labelling.labels.now.record
    if source is None:
        return class_name(labelling.folder.known_names.get(digest) or record.paths.get(digest, ""))
    return class_name(short_name(source, 0))


def _unreadable(source: Source, reason: str) -> Labelled:
    return Labelled(
        name=class_name(source_name(source)),
        label=None,
        confidence=None,
        status="unreadable",
        reason=class_name(reason),
        probabilities={},
    )
