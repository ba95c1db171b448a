"""Small random networks, each with a function that makes its inputs for a batch and a length."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import nn
from torch.nn import functional


class Architecture(NamedTuple):
    make: Callable[[], nn.Module]
    inputs: Callable[[int, int], tuple[torch.Tensor, ...]]
    axes: tuple[dict[int, str], ...]
    """The dynamic ones of each input."""


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(
            nn.Conv2d(3, 8, 7, 2, 3), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(3, 2, 1)
        )
        self.block = nn.Sequential(
            nn.Conv2d(8, 8, 3, padding=1, groups=8), nn.Hardswish(), nn.Conv2d(8, 8, 1), nn.ReLU6()
        )
        self.head = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(8, 5))

    def forward(self, image):
        x = self.stem(image)
        return self.head(x + self.block(x)).log_softmax(-1)


class UNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.down = nn.Sequential(nn.Conv2d(3, 4, 3, padding=1), nn.GroupNorm(2, 4), nn.SiLU())
        self.middle = nn.Sequential(nn.AvgPool2d(2), nn.ReflectionPad2d(1), nn.Conv2d(4, 4, 3))
        self.up = nn.ConvTranspose2d(4, 4, 2, 2)
        self.out = nn.Sequential(nn.Conv2d(12, 4, 1), nn.InstanceNorm2d(4), nn.PixelShuffle(2))

    def forward(self, image):
        skip = self.down(image)
        low = self.middle(skip)
        smooth = functional.interpolate(low, scale_factor=2, mode="bilinear")
        return self.out(torch.cat([skip, self.up(low), smooth], 1))


class Decoder(nn.Module):
    """One layer with rotary positions, grouped queries and a cache."""

    def __init__(self):
        super().__init__()
        self.embedding, self.qkv = nn.Embedding(50, 16), nn.Linear(16, 32)
        self.gated, self.head = nn.Linear(16, 32), nn.Linear(16, 50)

    def forward(self, ids, past):
        x = self.embedding(ids)
        batch, length, _ = x.shape
        normed = x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6)
        parts = self.qkv(normed).split([16, 8, 8], -1)
        q, k, v = (part.view(batch, length, -1, 4).transpose(1, 2) for part in parts)
        positions = torch.arange(past.shape[3], past.shape[3] + length)
        angles = positions[:, None] * torch.tensor([1.0, 0.1, 1.0, 0.1])
        q, k = (
            t * angles.cos() + torch.cat([-t[..., 2:], t[..., :2]], -1) * angles.sin()
            for t in (q, k)
        )
        present = torch.cat([past, torch.stack([k, v])], 3)
        k, v = present.repeat_interleave(2, 2).unbind()
        seen = torch.arange(k.shape[2]) <= positions[:, None]
        attended = functional.scaled_dot_product_attention(q, k, v, seen)
        gate, value = self.gated(x + attended.transpose(1, 2).flatten(2)).chunk(2, -1)
        return self.head(functional.gelu(gate) * value), present


class Encoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.front = nn.Conv1d(6, 16, 3, 2, 1)
        self.layer = nn.TransformerEncoderLayer(16, 2, 32, activation="gelu", batch_first=True)

    def forward(self, features):
        return self.layer(self.front(features).transpose(1, 2))


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(50, 6)
        self.lstm = nn.LSTM(6, 5, 2, batch_first=True, bidirectional=True)
        self.gru = nn.GRU(10, 4, batch_first=True)

    def forward(self, ids):
        states, last = self.gru(self.lstm(self.embedding(ids))[0])
        return states.argmax(-1), last


class Detector(nn.Module):
    """Its results have sizes that depend on the data."""

    def __init__(self):
        super().__init__()
        self.scores = nn.Conv2d(3, 5, 4, 4)

    def forward(self, image):
        cells = self.scores(image).permute(0, 2, 3, 1).reshape(-1, 5)
        scores = cells[:, 4].sigmoid()
        best = scores.topk(3).indices
        return cells[scores > 0.5][:, :4].clamp(0, 1).cumsum(1), cells[best]


class Scripted(nn.Module):
    """TorchScript keeps its loop and its branch."""

    def __init__(self):
        super().__init__()
        self.cell = nn.Linear(6, 6)

    def forward(self, features):
        state = torch.zeros(features.size(0), 6)
        for at in range(features.size(2)):
            state = torch.tanh(self.cell(state) + features[:, :, at])
            if bool(state.sum() > 0):
                state = state * 0.5
        return state


def _images(batch, length):
    return (torch.randn(batch, 3, 4 * length, 4 * length + 8),)


def _features(batch, length):
    return (torch.randn(batch, 6, length),)


def _ids(batch, length):
    return (torch.randint(50, (batch, length)),)


def _ids_and_cache(batch, length):
    return *_ids(batch, length), torch.randn(2, batch, 2, length + 2, 4)


_IMAGE = ({0: "batch", 2: "height", 3: "width"},)
_FEATURES = ({0: "batch", 2: "frames"},)
_IDS = ({0: "batch", 1: "length"},)

ARCHITECTURES = {
    "residual": Architecture(Residual, _images, _IMAGE),
    "unet": Architecture(UNet, _images, _IMAGE),
    "decoder": Architecture(Decoder, _ids_and_cache, (*_IDS, {1: "batch", 3: "past_length"})),
    "encoder": Architecture(Encoder, _features, ({0: "batch"},)),
    "recurrent": Architecture(Recurrent, _ids, ({0: "batch"},)),
    "detector": Architecture(Detector, _images, _IMAGE),
    "scripted": Architecture(lambda: torch.jit.script(Scripted()), _features, _FEATURES),
}


def export(name, path, dynamo):
    architecture = ARCHITECTURES[name]
    torch.manual_seed(0)
    network, inputs = architecture.make().eval(), architecture.inputs(2, 5)
    names = [f"input{at}" for at in range(len(inputs))]
    if dynamo:
        options = {"dynamic_shapes": architecture.axes, "verbose": False}
    else:
        options = {"dynamic_axes": dict(zip(names, architecture.axes, strict=True))}
    torch.onnx.export(network, inputs, path, input_names=names, dynamo=dynamo, **options)
    return network


def feeds(name):
    """At the exported size, and with each dynamic size changed."""
    architecture = ARCHITECTURES[name]
    has_length = any(len(axes) > 1 for axes in architecture.axes)
    sizes = ((2, 5), (3, 7 if has_length else 5))
    return [[each.numpy() for each in architecture.inputs(*size)] for size in sizes]
