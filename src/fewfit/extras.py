"""The optional parts of the install, and what to say when one is missing."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

from fewfit.errors import MissingExtraError

# The modules of each extra. The first tells whether it is installed.
EXTRAS = {
    "torch": (
        "torch",
        "torchvision",
        "timm",
        "transformers",
        "lightning_fabric",
        "matplotlib",
        "onnxscript",
        "tensorboard",
    ),
    "ray": ("ray",),
    "parquet": ("pyarrow",),
    "tiff": ("imagecodecs",),
}


def installed(extra: str) -> bool:
    return find_spec(EXTRAS[extra][0]) is not None


def require(extra: str, purpose: str) -> None:
    """Raise, with the install line, unless the extra is there. It imports nothing."""
    if not installed(extra):
        raise _missing(extra, purpose)


@contextmanager
def naming_extras(purpose: str) -> Iterator[None]:
    """Turn the failed import of an extra's module into its install line."""
    try:
        yield
    except ModuleNotFoundError as error:
        for extra, modules in EXTRAS.items():
            if (error.name or "").partition(".")[0] in modules:
                raise _missing(extra, purpose) from error
        raise


def _missing(extra: str, purpose: str) -> MissingExtraError:
    return MissingExtraError(
        f'{purpose} needs the {extra} extra. Install it with: pip install "fewfit[{extra}]"'
    )
