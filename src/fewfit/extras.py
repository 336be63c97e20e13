"""The optional parts of the install."""

from importlib.util import find_spec

from fewfit.errors import MissingExtraError

# The top-level modules that each extra brings.
EXTRAS = {
    "torch": (
        "torch",
        "torchvision",
        "timm",
        "lightning_fabric",
        "tensorboard",
        "onnxscript",
    ),
    "transformers": ("transformers",),
    "ray": ("ray",),
}


def installed(extra: str) -> bool:
    return all(find_spec(module) for module in EXTRAS[extra])


def require(extra: str, purpose: str) -> None:
    """Raise, with the install line, unless the extra is there. It imports nothing."""
    if not installed(extra):
        raise missing(extra, purpose)


def missing(extra: str, purpose: str) -> MissingExtraError:
    return MissingExtraError(
        f"{purpose} needs fewfit's {extra} extra. Install it with: pip install 'fewfit[{extra}]'"
    )
