"""Stands in for SigLIP 2, with networks that can tell colours apart and names of colours."""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from fewfit.classifier.rows import unit
from fewfit.features.pipeline import encode
from fewfit.sorting import networks

COLOURS = {"blue": (40, 60, 200), "green": (40, 180, 60), "red": (200, 50, 40)}
USERS = ("workflows.sort", "web.opening", "web.learner", "web.browsing")


def understand_colours(monkeypatch, encoder):
    """A name's text is at right angles to the network's outputs for the other colours."""
    usual = networks.networks_for([], backbone=encoder, device="cpu")
    width = encoder.record.taps[0].width

    def output(colour):
        with tempfile.TemporaryDirectory() as folder:
            Image.new("RGB", (48, 40), colour).save(path := Path(folder, "plain.png"))
            (image,) = encode([encoder.engine("cpu")], usual.preprocessing, [path])
        return image.features[:width]

    outputs = unit(np.array([output(colour) for colour in COLOURS.values()]))
    texts = dict(zip(COLOURS, 0.1 * np.linalg.pinv(outputs).T, strict=True))

    def describe(names, _encoders=()):
        return np.array([texts[name.split()[-1]] for name in names])

    monkeypatch.setattr(networks, "reads_texts", lambda _: True)
    both = replace(usual, open_large=lambda: [encoder])
    for user in USERS:
        for name, value in (("networks_for", lambda *_, **__: both), ("describe_names", describe)):
            monkeypatch.setattr(f"fewfit.{user}.{name}", value, raising=False)
