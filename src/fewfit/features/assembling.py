"""An Encoder from a skeleton and weights, with NumPy alone."""

import hashlib
from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
import safetensors.numpy

from fewfit.backbones.catalogue import SIGLIP
from fewfit.backbones.packing import pack
from fewfit.backbones.published import published_weights
from fewfit.backbones.spec import SPEC_FILE, WEIGHTS_FILE, BackboneSpec
from fewfit.errors import InputError
from fewfit.features import int8
from fewfit.features.encoder import GRAPH_FILE, SKELETON_FILE, Encoder, EncoderRecord
from fewfit.features.held_files import checksum_of
from fewfit.features.skeleton import Anatomy, Skeleton, bind, shipped_file


def assemble_shipped(name: str, file: Path | None, precision: str) -> Encoder:
    """One of the usual networks, with its published weights or those in `file`."""
    skeleton = Skeleton(shipped_file(name).read_bytes())
    spec = BackboneSpec.model_validate_json(shipped_file(name).with_suffix(".json").read_bytes())
    if file:
        spec = spec.model_copy(update={"name": f"{name}={file.name}"})
    wanted = precision in ("auto", "int8")
    as_int8 = int8.eligible(skeleton, first_block=name == SIGLIP.name) if wanted else []
    weights = published_weights(name, skeleton.shapes, file)
    return replace(assemble(spec, skeleton, weights, precision, as_int8), source=file)


def assemble(
    spec: BackboneSpec,
    skeleton: Skeleton | Anatomy,
    weights: Iterable[tuple[str, np.ndarray]],
    precision: str,
    as_int8: Collection[str] = (),
    random: np.random.Generator | None = None,
) -> Encoder:
    """With an anatomy alone it has no graph, and runs in torch."""
    if precision == "int8" and not as_int8:
        raise InputError(f"{spec.name} cannot run faithfully in int8. Use --precision auto.")
    packed = pack(weights, as_int8, random)
    files = {SPEC_FILE: spec.as_file(), WEIGHTS_FILE: safetensors.numpy.save(packed)}
    unread: list[str] = []
    if isinstance(skeleton, Skeleton):
        model = int8.rewritten(skeleton, as_int8) if as_int8 else skeleton.model()
        model, unread = bind(model, packed)
        files |= {GRAPH_FILE: model.SerializeToString(), SKELETON_FILE: skeleton.data}
    anatomy = skeleton.anatomy if isinstance(skeleton, Skeleton) else skeleton
    digest = hashlib.sha256(files[WEIGHTS_FILE])
    digest.update(f"{spec.model_dump_json(exclude={'name'})} {anatomy.taps!r}".encode())
    if spec.library == "custom":  # its spec says nothing of its arithmetic
        digest.update(files[SKELETON_FILE])
    record = {
        "spec": spec,
        "taps": anatomy.taps,
        "precision": "int8" if as_int8 else precision.replace("auto", "float32"),
        "parameters": anatomy.parameters,
        "fingerprint": digest.hexdigest()[:32],
        "unread": unread,
        "checksums": {name: checksum_of(name, data) for name, data in files.items()},
    }
    return Encoder(EncoderRecord.model_validate(record), files)
