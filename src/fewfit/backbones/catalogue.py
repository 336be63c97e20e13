"""The networks that fewfit knows something about. Any other may compete too. It needs no torch."""

from dataclasses import dataclass

# Weights are saved as float16. An entry's own figure is that of its measured folder.
_BYTES_A_PARAMETER = 2


@dataclass(frozen=True)
class Entry:
    name: str
    title: str
    parameters: int  # without the last layer, which every task replaces
    licence: str
    design: str
    bytes_a_parameter: float = _BYTES_A_PARAMETER

    @property
    def size_mb(self) -> float:
        """About what it takes in a saved model, known without a download."""
        return self.parameters * self.bytes_a_parameter / 1e6

    @property
    def architecture(self) -> str:
        return self.name.removeprefix("torchvision/").partition(".")[0]


_APACHE, _BSD = "apache-2.0", "bsd-3-clause"
# torchvision states a licence for its code, and none for these weights.
_UNSTATED = "unknown"

# fmt: off
SHORTLIST = (
    Entry("vit_base_patch14_dinov2.lvd142m", "DINOv2-B", 85_724_928, _APACHE,
          "self-supervised transformer", 1.1),
    Entry("vit_small_patch14_dinov2.lvd142m", "DINOv2-S", 21_628_800, _APACHE,
          "self-supervised transformer", 1.12),
    Entry("mobilenetv3_large_100.ra_in1k", "MobileNetV3-L", 4_202_032, _APACHE,
          "searched inverted residuals with channel attention", 2.07),
    Entry("efficientnet_b0.ra_in1k", "EfficientNet-B0", 4_007_548, _APACHE,
          "depth, width and resolution scaled together"),
    Entry("mobilenetv2_100.ra_in1k", "MobileNetV2", 2_223_872, _APACHE,
          "depthwise separable convolutions"),
)
CONVNEXT = Entry("convnext_tiny.fb_in22k", "ConvNeXt-T", 27_820_128, _APACHE,
                 "convolutions trained on 21,841 classes", 1.31)
SIGLIP = Entry("google/siglip2-base-patch16-224", "SigLIP 2 B/16", 92_884_224, _APACHE,
               "transformer trained on images with their captions", 1.1)
LARGE = Entry("vit_large_patch14_dinov2.lvd142m", "DINOv2-L", 303_227_904, _APACHE,
              "self-supervised transformer", 1.05)
# These run without torch: the package holds their skeletons.
SHIPPED = (*SHORTLIST[:3], CONVNEXT, SIGLIP, LARGE)

# "A Transfer Learning Evaluation of Deep Neural Networks for Image Classification", Table 1.
PAPER = (
    Entry("torchvision/alexnet", "AlexNet", 57_003_840, _UNSTATED,
          "large spatial kernels; three dense layers"),
    Entry("vgg16.tv_in1k", "VGG-16", 134_260_544, _BSD,
          "depth from 3×3 kernels; three dense layers"),
    Entry("torchvision/googlenet", "GoogLeNet", 5_599_904, _UNSTATED,
          "depth and width from parallel branches"),
    Entry("resnet18.tv_in1k", "ResNet-18", 11_176_512, _BSD,
          "skip connections"),
    Entry("torchvision/squeezenet1_0", "SqueezeNet", 735_424, _UNSTATED,
          "channels squeezed by 1×1 kernels"),
    Entry("resnext50_32x4d.tv_in1k", "ResNeXt-50", 22_979_904, _BSD,
          "skip connections round grouped convolutions"),
    Entry("densenet161.tv_in1k", "DenseNet-161", 26_472_000, _APACHE,
          "each layer reads all earlier ones"),
    SHORTLIST[-1],
    Entry("wide_resnet50_2.tv_in1k", "Wide ResNet-50", 66_834_240, _BSD,
          "wider residual blocks"),
    Entry("torchvision/shufflenet_v2_x1_0", "ShuffleNet-V2", 1_253_604, _UNSTATED,
          "channels split and shuffled"),
    Entry("mnasnet_100.rmsp_in1k", "MnasNet", 3_102_312, _APACHE,
          "found by architecture search"),
)
# fmt: on

SETS = {"shortlist": SHORTLIST, "paper": PAPER}
# These usually beat the rest of the catalogue, in this order. Among the rest no order is known.
USUAL_BEST = SHORTLIST[:2]


def find(name: str) -> Entry | None:
    """The entry with this full name, or with this architecture where the name has no tag."""
    entries = (*SHORTLIST, *PAPER)
    return next((entry for entry in entries if name in (entry.name, entry.architecture)), None)


def shipped(name: str, size: int | None = None) -> Entry | None:
    """The entry of a network that runs without torch at this size."""
    named = (entry for entry in SHIPPED if entry.name == name or entry is find(name))
    return next(named, None) if size in (None, 224) else None


def expand(name: str) -> list[str]:
    """A set's members, `alexnet` as `torchvision/alexnet`, or else the name as it is."""
    if name in SETS:
        return [entry.name for entry in SETS[name]]
    entry = find(name)
    return [entry.name if entry and entry.name.startswith("torchvision/") else name]


def usual_rank(name: str) -> int | None:
    """Lower is usually more accurate. None for a network that is not in the catalogue."""
    entry = find(name)
    if entry is None:
        return None
    return USUAL_BEST.index(entry) if entry in USUAL_BEST else len(USUAL_BEST)
