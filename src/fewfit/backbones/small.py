"""Conv-4 and ResNet-12, the two encoders of the few-shot literature."""

import torch
from torch import Tensor, nn
from torch.nn import functional

# The first block works on this many pixels at a time, so that its activation stays in cache.
_PIXELS_AT_ONCE = 16_384


class ConvBlock(nn.Module):
    """3×3 convolution, BatchNorm, ReLU and 2×2 max-pooling. The last two commute."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.conv = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
        self.norm = nn.BatchNorm2d(outputs)

    def forward(self, images: Tensor, pool: int = 2) -> Tensor:
        return functional.max_pool2d(self.norm(self.conv(images)), pool).relu_()


class Stem(ConvBlock):
    """A first block that trains on a processor without ever holding its full-size activation.

    A convolution is linear, so its batch mean and variance follow from those of the 27 values of
    an input patch. BatchNorm then folds into the filters, with the same outputs and gradients.
    """

    def forward(self, images: Tensor, pool: int = 2) -> Tensor:
        if not self.norm.training or images.device.type != "cpu" or torch.compiler.is_compiling():
            return super().forward(images, pool)
        parts = images.split(max(1, _PIXELS_AT_ONCE // images[0, 0].numel()))
        with torch.autocast("cpu", enabled=False):
            mean, variance = self._batch_statistics(parts, count=images[:, 0].numel())
        gain = self.norm.weight * torch.rsqrt(variance + self.norm.eps)
        weight, bias = self.conv.weight * gain.view(-1, 1, 1, 1), self.norm.bias - mean * gain
        convolved = (functional.conv2d(part, weight, padding=1) for part in parts)
        pooled = torch.cat([functional.max_pool2d(part, pool) for part in convolved])
        return pooled.add_(bias.view(-1, 1, 1).to(pooled.dtype)).relu_()

    def _batch_statistics(self, parts: tuple[Tensor, ...], count: int) -> tuple[Tensor, Tensor]:
        """The mean and variance of each channel, with BatchNorm's running ones updated."""
        dtype, filters = self.conv.weight.dtype, self.conv.weight.flatten(1).double()
        sums, products = filters.new_zeros(27), filters.new_zeros(27, 27)
        for part in parts:
            padded = functional.pad(part.to(dtype).contiguous(), (1, 1, 1, 1))
            windows = padded.unfold(2, 3, 1).unfold(3, 3, 1)  # [batch, 3, height, width, 3, 3]
            patches = windows.permute(1, 4, 5, 0, 2, 3).reshape(27, -1)
            sums, products = sums + patches.sum(1), products + patches @ patches.T
        mean = filters @ sums / count
        variance = ((filters @ products * filters).sum(1) / count - mean**2).clamp_min(0)
        mean, variance = mean.to(dtype), variance.to(dtype)
        with torch.no_grad():
            running = dict(self.norm.named_buffers())
            running["num_batches_tracked"] += 1
            momentum = self.norm.momentum
            rate = 1 / float(running["num_batches_tracked"]) if momentum is None else momentum
            running["running_mean"].lerp_(mean, rate)
            running["running_var"].lerp_(variance * count / (count - 1), rate)
        return mean, variance


class PooledBlock(nn.Module):
    """3×3 convolution and 2×2 max-pooling, then BatchNorm on a quarter of the values."""

    def __init__(self, inputs: int, outputs: int, *, relu: bool = True) -> None:
        super().__init__()
        self.conv = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
        self.norm, self.relu = nn.BatchNorm2d(outputs), relu

    def forward(self, images: Tensor, pool: int = 2) -> Tensor:
        maps = self.norm(functional.max_pool2d(self.conv(images), pool))
        return maps.relu_() if self.relu else maps


class ResidualBlock(nn.Module):
    """Three 3×3 convolutions beside a 1×1 shortcut, then 2×2 max-pooling."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.body = nn.Sequential(
            *_normalised_convolution(inputs, outputs, 3),
            nn.LeakyReLU(0.1, inplace=True),
            *_normalised_convolution(outputs, outputs, 3),
            nn.LeakyReLU(0.1, inplace=True),
            *_normalised_convolution(outputs, outputs, 3),
        )
        self.shortcut = nn.Sequential(*_normalised_convolution(inputs, outputs, 1))

    def forward(self, images: Tensor, pool: int = 2) -> Tensor:
        pooled = functional.max_pool2d(self.body(images) + self.shortcut(images), pool)
        return functional.leaky_relu(pooled, 0.1)


def _normalised_convolution(inputs: int, outputs: int, kernel: int) -> tuple[nn.Module, nn.Module]:
    convolution = nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, bias=False)
    nn.init.kaiming_normal_(convolution.weight, a=0.1, mode="fan_out")
    return convolution, nn.BatchNorm2d(outputs)


class _Encoder(nn.Module):
    """Four blocks that each halve the image, so it must be 16 pixels or more, then an average."""

    def __init__(self, *blocks: nn.Module) -> None:
        super().__init__()
        self.blocks = nn.Sequential(*blocks)

    def forward_features(self, images: Tensor) -> Tensor:
        """[batch, 3, size, size] to [batch, width, size // 16, size // 16]."""
        return self.blocks(images)

    def feature_maps(self, images: Tensor) -> Tensor:
        """The same for heads that compare cells, but never pooled below 3×3 of them."""
        for block in self.blocks:
            images = block(images, 2 if images.shape[2] >= 6 else 1)
        return images

    def forward(self, images: Tensor) -> Tensor:
        return self.forward_features(images).mean((2, 3))


class Conv4(_Encoder):
    """Four blocks of 64 filters (Vinyals et al. 2016); 64 features."""

    def __init__(self) -> None:
        super().__init__(Stem(3, 64), ConvBlock(64, 64), ConvBlock(64, 64), ConvBlock(64, 64))


class Conv4Grid(_Encoder):
    """Conv-4 with no last ReLU, whose 5×5 grid is flattened (Gidaris and Komodakis 2018).

    That is the grid at 80 to 95 px. Any other is resampled to it, so there are 1,600 features.
    """

    def __init__(self) -> None:
        inner = (PooledBlock(inputs, 64) for inputs in (3, 64, 64))
        super().__init__(*inner, PooledBlock(64, 64, relu=False))

    def forward(self, images: Tensor) -> Tensor:
        return functional.adaptive_avg_pool2d(self.forward_features(images), 5).flatten(1)


class MirroredConv4Grid(Conv4Grid):
    """The same weights. Outside training, the features are averaged with the mirror image's."""

    def forward(self, images: Tensor) -> Tensor:
        if self.training:
            return super().forward(images)
        # The image itself goes last, as activation maps are drawn from the last grid.
        return (super().forward(images.flip(3)) + super().forward(images)) / 2


class ResNet12(_Encoder):
    """Four residual blocks of 64, 128, 256 and 512 filters (Oreshkin et al. 2018); 512 features."""

    def __init__(self) -> None:
        super().__init__(*map(ResidualBlock, (3, 64, 128, 256), (64, 128, 256, 512)))


ARCHITECTURES: dict[str, type[nn.Module]] = {
    "conv4": Conv4,
    "conv4-grid": Conv4Grid,
    "conv4-grid-mirrored": MirroredConv4Grid,
    "resnet12": ResNet12,
}
