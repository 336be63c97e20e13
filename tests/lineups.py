"""The default's three networks, played by tiny ones. The second knows the names of colours."""

import numpy as np
from PIL import Image

from fewfit.classifier.rows import unit
from fewfit.features.encoder import Encoder
from fewfit.fitting import efforts

COLOURS = {"blue": (40, 60, 200), "green": (40, 180, 60), "red": (200, 50, 40)}


def use_tiny_networks(monkeypatch, encoder, colours=COLOURS):
    """Returns the list of the texts that the text tower is asked for."""

    def prepare(name, **_):
        spec = encoder.record.spec.model_copy(update={"name": name})
        record = encoder.record.model_copy(update={"spec": spec, "fingerprint": name})
        return Encoder(record, encoder.files)

    size, asked = encoder.record.spec.preprocessing.size, []
    plain = np.array([Image.new("RGB", (size, size), each) for each in colours.values()])
    outputs = unit(encoder.engine("cpu")(plain)[:, : encoder.record.taps[0].width])
    vectors = dict(zip(colours, 0.1 * np.linalg.pinv(outputs).T, strict=True))

    def embed_texts(texts, _encoders=()):
        asked.extend(texts)
        blank = np.zeros(outputs.shape[1], np.float32)
        return np.array([vectors.get(text.strip(".").split()[-1], blank) for text in texts])

    monkeypatch.setattr(efforts, "prepare_encoder", prepare)
    monkeypatch.setattr("fewfit.fitting.captions.embed_texts", embed_texts)
    monkeypatch.setattr("fewfit.sorting.networks.embed_texts", embed_texts)
    return asked


def blends(count):
    """Pictures that go from a blue one to a red one in even steps."""
    noise = np.random.default_rng(5).normal(0, 25, (6, 6, 3))
    colours = np.linspace(COLOURS["blue"], COLOURS["red"], count)
    small = [Image.fromarray((each + noise).clip(0, 255).astype("uint8")) for each in colours]
    return [each.resize((48, 40), Image.Resampling.BICUBIC) for each in small]
