"""What an exported file says of its model, beside the graph."""

import base64

from fewfit.classifier.classifier import Classifier
from fewfit.runtime.exported import FORMAT, Metadata
from fewfit.runtime.predictor import UNSURE_BELOW


def export_metadata(model: Classifier, opset: dict[str, int]) -> Metadata:
    size, interpolation = model.preprocessing.size, model.preprocessing.interpolation
    seen = model.seen()
    return Metadata(
        format=FORMAT,
        classes=model.names,
        integer_labels=model.integer_labels,
        preprocessing=model.preprocessing,
        resize=f"Upright sRGB, the whole picture stretched to {size} x {size} with Pillow's "
        f"{interpolation} filter, as uint8 [batch, {size}, {size}, 3]. The graph normalises it.",
        unsure_below=UNSURE_BELOW,
        licences={encoder.name: encoder.record.spec.licence for encoder in model.encoders},
        seen=tuple(sorted(seen.hashes)),
        seen_signatures=base64.b64encode(seen.signatures.astype("<f2").tobytes()).decode(),
        seen_groups=tuple(sorted(seen.groups)),
        opset=opset,
    )
