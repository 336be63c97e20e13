"""A few labelled images in; an accurate classifier out, with an honest estimate."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fewfit.errors import FewfitError, InputError
from fewfit.extras import naming_extras

if TYPE_CHECKING:
    from fewfit.backbones.loading import load_backbone
    from fewfit.classifier.classifier import Classifier
    from fewfit.workflows.compare import compare
    from fewfit.workflows.demo import demo
    from fewfit.workflows.episodes import episodes
    from fewfit.workflows.evaluate import evaluate
    from fewfit.workflows.explain import explain
    from fewfit.workflows.export import export
    from fewfit.workflows.fit import fit
    from fewfit.workflows.predict import predict
    from fewfit.workflows.push import push
    from fewfit.workflows.saving import load
    from fewfit.workflows.sort import sort
    from fewfit.workflows.teach import teach
    from fewfit.workflows.train import train

__all__ = [
    "Classifier",
    "FewfitError",
    "InputError",
    "compare",
    "demo",
    "episodes",
    "evaluate",
    "explain",
    "export",
    "fit",
    "load",
    "load_backbone",
    "predict",
    "push",
    "sort",
    "teach",
    "train",
]

# Each name is imported on first use, so that a program pays only for what it calls.
_HOMES = {
    "Classifier": "classifier.classifier",
    "load": "workflows.saving",
    "load_backbone": "backbones.loading",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'fewfit' has no attribute {name!r}")
    with naming_extras(f"fewfit.{name}"):
        return getattr(import_module(f"fewfit.{_HOMES.get(name, f'workflows.{name}')}"), name)


def __dir__() -> list[str]:
    return __all__
