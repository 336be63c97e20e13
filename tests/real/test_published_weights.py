"""The networks as fewfit runs them, beside their publishers' libraries, on their real weights."""

import numpy as np
import torch
import transformers
from PIL import Image
from sklearn.datasets import load_sample_image

from fewfit.backbones.catalogue import SHORTLIST, SIGLIP
from fewfit.backbones.loading import load_backbone
from fewfit.features import text
from fewfit.features.compiling import prepare_encoder
from fewfit.features.embedding import embed_pixels

PHOTOS = [Image.fromarray(load_sample_image(name)) for name in ("china.jpg", "flower.jpg")]
PIXELS = np.stack([np.asarray(photo.resize((224, 224))) for photo in PHOTOS])
TEXTS = ["A photo of a pagoda.", "une fleur  orangée, 花", "long " * 80]


def cosines(first, second):
    return torch.cosine_similarity(torch.as_tensor(first), torch.as_tensor(second))


def test_siglip_gives_the_vectors_of_transformers_for_images_and_texts():
    model = transformers.AutoModel.from_pretrained(SIGLIP.name)
    tokenizer = transformers.AutoTokenizer.from_pretrained(SIGLIP.name)
    options = {"padding": "max_length", "max_length": 64, "truncation": True}
    ids = tokenizer([each.lower() for each in TEXTS], **options, return_tensors="pt").input_ids
    with torch.no_grad():
        expected = model(ids, torch.from_numpy(PIXELS).permute(0, 3, 1, 2) / 127.5 - 1)
    images = prepare_encoder(SIGLIP.name).engine("cpu")(PIXELS)[:, : text.WIDTH]
    texts = text.embed_texts(TEXTS)
    assert cosines(images, expected.image_embeds).min() > 0.99
    assert cosines(texts, expected.text_embeds).min() > 0.995
    assert (images @ texts.T).argmax(axis=1).tolist() == [0, 1]
    assert round(model.logit_scale.exp().item(), 2) == text.LOGIT_SCALE


def test_dinov2_gives_the_features_of_timm():
    expected = embed_pixels(load_backbone(SHORTLIST[0].name), PIXELS, device="cpu")
    found = prepare_encoder(SHORTLIST[0].name).engine("cpu")(PIXELS)[:, : expected.shape[1]]
    assert cosines(found, expected).min() > 0.99
