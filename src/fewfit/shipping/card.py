"""The model card: what a fit found, in Markdown. It names no image."""

import re

from fewfit.classifier.classifier import Classifier
from fewfit.classifier.training_set import TrainingSet
from fewfit.features.patches import bank_size, reads_patches
from fewfit.runtime.predictor import UNSURE_BELOW
from fewfit.shipping.hub import PREFIX

_TEMPLATE = """\
---
library_name: fewfit
pipeline_tag: image-classification
tags: [fewfit, few-shot]
---

# {title}

An image classifier of {count} classes, fitted with fewfit{source}.

```sh
fewfit predict {name} IMAGES -o labels.csv
```

```python
import fewfit

fewfit.load("{name}").predict(["photo.jpg"])
```

## Accuracy

{accuracy}

## Classes

{classes}

## Networks

Their weights are part of this model, so their licences apply to it.

| Network | Licence | Precision |
|---|---|---|
{networks}

## Limits

- The estimate holds for images like those that it learnt from. Another camera, place or light may
  lower it: measure that with `fewfit evaluate {name} LABELLED_IMAGES`.
- Every image gets one of these classes. Its status is `unsure` under a confidence of {unsure:.0%},
  and `unfamiliar` far from the training images, which does not catch every stranger.
- It inherits the biases of its networks and of its training images.

## What it holds of its training images

No photos. {contents}
"""


def model_card(model: Classifier, repository: str, images: TrainingSet) -> str:
    """`images` are those that it learnt from. A copy that was shared before has none to count."""
    guessed = int(images.guessed.sum())
    counts = {
        "labelled": len(images) - guessed,
        "model-labelled": guessed,
        "unlabelled": len(images) and model.settings.get("unlabelled"),
    }
    source = " and ".join(f"{count:,} {kind}" for kind, count in counts.items() if count)
    records = [encoder.record for encoder in model.encoders]
    return _TEMPLATE.format(
        title=_text(repository.partition("/")[2]),
        name=PREFIX + repository,
        count=len(model.names),
        source=source and f" on {source} images",
        accuracy=_accuracy(model),
        classes="\n".join(f"- {_text(name)}" for name in model.names),
        networks="\n".join(
            f"| {_text(each.spec.name)} | {_text(each.spec.licence)} | {each.precision} |"
            for each in records
        ),
        unsure=UNSURE_BELOW,
        contents=contents_in_words(model),
    )


def contents_in_words(model: Classifier) -> str:
    """What someone who gets this model learns of its images."""
    banks = [
        f"One network holds the features of {bank_size(each):,} patches of its training images."
        for each in model.encoders
        if reads_patches(each)
    ]
    return " ".join([_of_whole_images(model), *banks])


def _of_whole_images(model: Classifier) -> str:
    if images := len(model.training_set):
        others = len(model.unlabelled)
        more = f" For {others:,} unlabelled ones, it has the features, hash and signature."
        return (
            f"This copy can be taught. For each of {images:,} training "
            "images it has the features, label, folder and file name, declared group, hash, and a "
            "signature that gives a blur of the picture." + (more if others else "")
        )
    references = max(len(stage.familiarity.references) for stage in model.stages)
    return (
        "This copy leaves out the file names, hashes and signatures of its images, and the "
        "features that teaching needs: it predicts the same, and cannot be taught. It keeps the "
        f"networks' outputs for {references:,} training images, unnamed, to tell what is "
        "`unfamiliar`. Such outputs can reveal roughly what an image shows."
    )


def _accuracy(model: Classifier) -> str:
    if not model.estimate:
        lines = ["There is no estimate: it had too few independent images to hold any out."]
    else:
        lines = [f"Estimated at {model.estimate}, on images that were held out while fitting."]
        lines += filter(None, [model.settings.get("estimate_note")])
    if decision := model.decision:
        lines.append(
            f"Its threshold is set to catch {decision.recall:.0%} of {_text(decision.positive)}. "
            f"At 95% confidence, {decision.examples} held-out examples show at least "
            f"{decision.promised:.0%}. It gave that label to {decision.false_alarms:.1%} of the "
            "other held-out images."
        )
    return "\n\n".join(lines)


def _text(name: str) -> str:
    """With every sign escaped, so that a name is never Markdown, HTML or a link."""
    return re.sub(r"[!-/:-@\[-`{-~]", r"\\\g<0>", " ".join(name.split()))
