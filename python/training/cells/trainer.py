"""What training a general model adds to teaching: the encoder learns, and a teacher helps."""

from itertools import cycle

import torch
from torch import Tensor
from torch.nn import functional

from demarcate.models.model import Model
from demarcate.models.network import is_pretrained
from demarcate.teaching.trainer import Outputs, Parts, Trainer

_ENCODER_SHARE = 0.25
"""Of the rate."""
_TRUST = 0.4
"""The share of a teacher's answer in the one that is learned. Under half, a cell stays a cell."""


class GeneralTrainer(Trainer):
    """A pretrained encoder learns too, but not its 7 x 7 filters, which take a third of a step.

    The encoder sees further than a crop is wide, so it would learn to lean on the crop's edges,
    which the middle of an image lacks. In most steps its filters therefore wrap around the crop.
    """

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        encoder = [
            tensor.requires_grad_()
            for name, tensor in self.parameters.items()
            if is_pretrained(self.kind, name) and "conv_dw" not in name
        ]
        self.adam.add_param_group({"params": encoder, "share": _ENCODER_SHARE})
        self._wraps, self._is_wrapped = cycle((True, True, False)), False

    def step(self, batch: Parts, rate: float) -> tuple[Tensor, Outputs]:
        self._is_wrapped = next(self._wraps)
        return super().step(batch, rate)

    def conv(
        self, x: Tensor, name: str, width: int, side: int, stride: int = 1, groups: int = 1
    ) -> Tensor:
        if groups == 1 or not self._is_wrapped:
            return super().conv(x, name, width, side, stride, groups)
        pad = side // 2
        x = torch.cat([x[:, :, -pad:], x, x[:, :, :pad]], dim=2)
        x = torch.cat([x[..., -pad:], x, x[..., :pad]], dim=3)
        return functional.conv2d(x, *self.filters(name, side), groups=groups)


def distilled(batch: Parts, teacher: Outputs) -> Parts:
    """With its right answers moved towards the teacher's."""
    blocks, found = teacher
    inputs, pixels, cover, sizes, told = (torch.as_tensor(p, device=found.device) for p in batch)
    answers = torch.cat([found[:, :1].sigmoid(), found[:, 1:], pixels[:, -1:]], dim=1)
    sizes = sizes.lerp(blocks[:, 2:].softmax(dim=1), _TRUST)
    told = torch.where(told.isnan(), blocks[:, 1].sigmoid(), told)
    return inputs, pixels.lerp(answers, _TRUST), cover, sizes, told
