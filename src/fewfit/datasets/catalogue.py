"""The data sets that fewfit knows by name: their authors, official files and checksums."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Dataset:
    about: str
    credit: str
    files: dict[str, str] = field(default_factory=dict)  # Address to `algorithm:digest`.
    advice: str = ""  # How to obtain a set that has no open source.


_MNIST = "https://ossci-datasets.s3.amazonaws.com/mnist"
_CIFAR = "https://www.cs.toronto.edu/~kriz"
_OMNIGLOT = "https://raw.githubusercontent.com/brendenlake/omniglot/master/python"
_IMAGENET = "Its images are ImageNet's, whose terms you must accept at https://www.image-net.org."

DATASETS = {
    "mnist": Dataset(
        "70,000 handwritten digits",
        "LeCun, Cortes and Burges",
        {
            f"{_MNIST}/train-images-idx3-ubyte.gz": "md5:f68b3c2dcbeaaa9fbdd348bbdeb94873",
            f"{_MNIST}/train-labels-idx1-ubyte.gz": "md5:d53e105ee54ea40749a09fcbcd1e9432",
            f"{_MNIST}/t10k-images-idx3-ubyte.gz": "md5:9fb629c4189551a2d022fa330f9573f3",
            f"{_MNIST}/t10k-labels-idx1-ubyte.gz": "md5:ec29112dd5afa0611ce80d1b7f02629c",
        },
    ),
    "cifar10": Dataset(
        "60,000 tiny photos in 10 classes",
        "Krizhevsky 2009",
        {f"{_CIFAR}/cifar-10-python.tar.gz": "md5:c58f30108f718f92721af3b95e74349a"},
    ),
    "cifar100": Dataset(
        "60,000 tiny photos in 100 classes; CIFAR-FS",
        "Krizhevsky 2009",
        {f"{_CIFAR}/cifar-100-python.tar.gz": "md5:eb9058c3a382ffc7106e4002c42a8d85"},
    ),
    "hymenoptera": Dataset(
        "ants and bees, from ImageNet",
        "PyTorch tutorials",
        {
            "https://download.pytorch.org/tutorial/hymenoptera_data.zip": (
                "sha256:fbc41b31d544714d18dd1230b1e2b455e1557766e13e67f9f5a7a23af7c02209"
            )
        },
    ),
    "omniglot": Dataset(
        "1,623 characters, and 20 one-shot runs",
        "Lake et al. 2015",
        {
            f"{_OMNIGLOT}/images_background.zip": "md5:68d2efa1b9178cc56df9314c21c6e718",
            f"{_OMNIGLOT}/images_evaluation.zip": "md5:6b91aef0f799c5bb55b94e3f2daec811",
            f"{_OMNIGLOT}/one-shot-classification/all_runs.zip": (
                "md5:e8996daecdf12afeeb4a53a179f06b19"
            ),
        },
    ),
    "cub": Dataset(
        "11,788 photos of 200 bird species",
        "Wah et al. 2011",
        {
            "https://data.caltech.edu/records/65de6-vp158/files/CUB_200_2011.tgz": (
                "md5:97eceeb196236b17998738112f37df78"
            )
        },
    ),
    "mini-imagenet": Dataset(
        "60,000 photos in 100 ImageNet classes",
        "Vinyals et al. 2016",
        advice=f"{_IMAGENET} Give a folder of its class folders, or images/ with Ravi and "
        "Larochelle's train.csv, val.csv and test.csv, or the mini-imagenet-cache-*.pkl files "
        "of https://github.com/renmengye/few-shot-ssl-public.",
    ),
    "tiered-imagenet": Dataset(
        "608 ImageNet classes, split by family",
        "Ren et al. 2018",
        advice=f"{_IMAGENET} Give the train folder of ILSVRC 2012, with a folder for each class: "
        "fewfit picks out the 608.",
    ),
}


def known_name(text: str) -> str | None:
    """The catalogue's spelling of a name such as `CIFAR-10`, or None."""
    names = {name.replace("-", ""): name for name in DATASETS} | {"cifarfs": "cifar100"}
    return names.get(text.lower().replace("-", "").replace("_", ""))
