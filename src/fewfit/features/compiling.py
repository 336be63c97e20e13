"""From a backbone to an Encoder, once for each published network on each machine."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any, get_args

from fewfit.backbones.catalogue import shipped
from fewfit.errors import InputError
from fewfit.extras import require
from fewfit.features.encoder import GRAPH_FILE, Encoder, Precision
from fewfit.files import replacing_folder, store_folder
from fewfit.progress import log

_VERSION = 5  # of taps, rounding and tracing: a change makes stored encoders stale


def prepare_encoder(what: Any, *, size: int | None = None, precision: str = "auto") -> Encoder:
    """The Encoder of anything that `load_backbone` takes. The usual networks need no torch."""
    if precision != "auto" and precision not in get_args(Precision):
        raise InputError(f"Unknown precision {precision!r}. Use auto, int8, bfloat16 or float32.")
    if isinstance(what, Encoder):
        return what
    is_name = isinstance(what, str) and not Path(what).exists()
    name, _, file = what.partition("=") if is_name else ("", "", "")
    if entry := shipped(name, size):
        name, size = entry.name, None
    stored = None if file else _stored_folder(name, size, precision)
    if stored and stored.exists():
        with suppress(InputError):  # a damaged one is compiled again
            return Encoder.read(stored).verified()
    if entry and (not file or file.endswith(".safetensors")):
        from fewfit.features.assembling import assemble_shipped

        encoder = assemble_shipped(name, Path(file).expanduser() if file else None, precision)
    else:
        require(
            "torch", f"{what if is_name else 'This backbone'}{f' at {size} px' if size else ''}"
        )
        from fewfit.backbones.loading import load_backbone
        from fewfit.features.converting import compile_encoder

        backbone = load_backbone(what, size=size)
        log.info("Compiling %s%s", backbone.name, ", once for this machine" if stored else "")
        encoder = compile_encoder(backbone, precision)
    # A failure to compile may pass, so it is never kept.
    if stored and GRAPH_FILE in encoder.files:
        with suppress(OSError):
            with replacing_folder(stored) as folder:
                encoder.write(folder)
            return Encoder.read(stored)  # whose weights are not held in memory
    return encoder


def _stored_folder(name: str, size: int | None, precision: str) -> Path | None:
    """Only published weights are kept: a file or a run may change under its name."""
    if not re.fullmatch(r"(hf-hub:)?(\w[\w.-]*/)?\w[\w.-]*", name):
        return None
    name = f"{re.sub('[:/]', '--', name)}-{size or 'own'}-{precision}-{_VERSION}"
    return store_folder() / "encoders" / name
