"""From a backbone to an Encoder, once for each published network on each machine."""

import copy
import hashlib
import re
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

from fewfit.errors import InputError
from fewfit.features.encoder import GRAPH_FILE, Encoder, EncoderRecord, Precision, checksum_of
from fewfit.files import replacing_folder, store_folder
from fewfit.progress import log

if TYPE_CHECKING:
    from fewfit.backbones.backbone import Backbone

_VERSION = 2  # of taps, rounding and tracing: a change makes stored encoders stale


def prepare_encoder(what: Any, *, size: int | None = None, precision: str = "auto") -> Encoder:
    """The Encoder of anything that `load_backbone` takes."""
    if precision != "auto" and precision not in get_args(Precision):
        raise InputError(f"Unknown precision {precision!r}. Use auto, int8, bfloat16 or float32.")
    if isinstance(what, Encoder):
        return what
    stored = _stored_folder(what, size, precision)
    if stored and stored.exists():
        with suppress(InputError):  # a damaged one is compiled again
            return Encoder.read(stored)
    from fewfit.backbones.loading import load_backbone

    backbone = load_backbone(what, size=size)
    log.info("Compiling %s%s", backbone.name, ", once for this machine" if stored else "")
    encoder = compile_encoder(backbone, precision)
    if stored:
        with suppress(OSError), replacing_folder(stored) as folder:
            encoder.write(folder)
    return encoder


def compile_encoder(backbone: "Backbone", precision: str = "auto") -> Encoder:
    """Under `auto`, a transformer runs in int8 if that is faithful; all else runs in float32."""
    from fewfit.backbones.backbone import Backbone
    from fewfit.backbones.packing import pack, unpack
    from fewfit.backbones.storage import save_backbone
    from fewfit.features import int8
    from fewfit.features.halving import halved
    from fewfit.features.pooling import find_taps
    from fewfit.features.tracing import trace

    network = copy.deepcopy(backbone.network).cpu().float().eval()
    ours = Backbone(network, backbone.spec)
    original = {name: tensor.clone() for name, tensor in network.state_dict().items()}
    taps = find_taps(ours)
    # Of a user's own module only the graph can be run later, and a float export needs it exact.
    by_default = precision == "auto" and backbone.spec.library != "custom"
    layers = int8.eligible(network) if by_default or precision == "int8" else []
    for as_int8 in (True, False) if layers else (False,):
        # The graph is traced from the very weights that are stored.
        packed = pack(original, [f"{name}.weight" for name in layers if as_int8])
        network.load_state_dict(unpack(packed))
        if graph := trace(ours, taps, as_int8=as_int8):
            break
    if precision == "int8" and not as_int8:
        raise InputError(f"{backbone.name} cannot run faithfully in int8. Use --precision auto.")
    if graph is None and backbone.spec.library == "custom":
        raise InputError(
            f"{backbone.name} cannot be traced to ONNX, which is how a model keeps a module of "
            "your own. Make sure that torch.onnx.export(module, ..., dynamo=False) works."
        )
    with tempfile.TemporaryDirectory() as folder:
        save_backbone(ours, Path(folder), packed)
        files = {path.name: path.read_bytes() for path in sorted(Path(folder).iterdir())}
    files |= {GRAPH_FILE: graph if as_int8 else halved(graph)} if graph else {}
    record = {
        "spec": backbone.spec,
        "taps": taps,
        "precision": "int8" if as_int8 else precision.replace("auto", "float32"),
        "parameters": sum(weight.numel() for weight in ours.network.parameters()),
        "fingerprint": hashlib.sha256(f"{ours.fingerprint()} {taps!r}".encode()).hexdigest()[:32],
        "checksums": {name: checksum_of(name, data) for name, data in files.items()},
    }
    return Encoder(EncoderRecord.model_validate(record), files)


def _stored_folder(what: Any, size: int | None, precision: str) -> Path | None:
    """Only published weights are kept: a file or a run may change under its name."""
    published = isinstance(what, str) and re.fullmatch(r"(torchvision/)?\w[\w.-]*", what)
    if not published or Path(what).exists():
        return None
    name = f"{what.replace('/', '-')}-{size or 'own'}-{precision}-{_VERSION}"
    return store_folder() / "encoders" / name
