"""Fit a network's weights with PyTorch."""

from collections.abc import Callable, Iterator, Sequence
from itertools import cycle

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from demarcate.core.parallel import thread_count
from demarcate.models import network
from demarcate.models.model import Model
from demarcate.models.tensors import Tensors
from demarcate.teaching.muon import Muon

Parts = Sequence[np.ndarray | Tensor]
"""The parts of a `TrainingBatch`."""

Outputs = tuple[Tensor, Tensor]
"""A network's answers for the blocks of all crops, and for the pixels of the first ones."""

_FLOW_WEIGHT = 3.0
_BLOCK_WEIGHT = 0.12
_TRUST = 0.4
"""The share of a teacher's answer in the one that is learned."""


def schedule(step: int, steps: int) -> float:
    """The share of the full rate: it rises, then falls to 0."""
    return min((step + 1) / min(steps / 10, 300), 1, (steps - step) / (0.8 * steps))


class Trainer(Tensors):
    """Learns a model's weights, on a GPU if there is one.

    A pretrained encoder learns at `encoder_share` of the rate. Its 7 x 7 filters never do: their
    gradient takes a third of a step.

    The encoder sees further than a crop is wide, so it would learn to lean on the crop's edges,
    which the middle of an image lacks. In most steps its filters therefore wrap around the crop.
    """

    def __init__(self, model: Model, encoder_share: float = 0.0) -> None:
        # With a thread on every core, all of them wait whenever another program takes one.
        torch.set_num_threads(max(thread_count() // 2, 1))
        super().__init__(model.values(), "cuda" if torch.cuda.is_available() else "cpu")
        self.bfloat16 = (
            torch.cuda.is_bf16_supported(including_emulation=False)
            if self.device.type == "cuda"
            else torch.cpu._is_avx512_bf16_supported()
        )
        self.kind, self.inputs = model.description.network, len(model.description.inputs)
        self._wraps = cycle((True, True, False))
        inner, outer, encoder = (list[Tensor]() for _ in range(3))
        for name, tensor in self.parameters.items():
            if not network.is_pretrained(self.kind, name):
                is_inner = tensor.ndim > 1 and name.split(".")[-2] not in ("pixels", "blocks")
                (inner if is_inner else outer).append(tensor.requires_grad_())
            elif encoder_share and "conv_dw" not in name:
                encoder.append(tensor.requires_grad_())
        groups = [{"params": outer, "share": 1.0}, {"params": encoder, "share": encoder_share}]
        self._adam = torch.optim.AdamW(groups, betas=(0.9, 0.98), weight_decay=0.0)
        self._muon, self._learning = Muon(inner), [*inner, *outer, *encoder]

    def weights(self) -> dict[str, np.ndarray]:
        found = {}
        for name, shape in network.weight_shapes(self.kind, self.inputs).items():
            values = self.parameters[name].detach().cpu().numpy()
            if len(shape) > 1:
                values = np.moveaxis(values.reshape(shape[0], *shape[2:], -1), -1, 1)
            found[name] = values.copy()
        return found

    def fit(self, batches: Callable[[], Parts], steps: int, rate: float) -> Iterator[Tensor]:
        """Take a step for each batch, and yield its loss."""
        for step in range(steps):
            yield self.step(batches(), rate * schedule(step, steps))[0]

    def step(
        self, batch: Parts, rate: float, teacher: Outputs | None = None
    ) -> tuple[Tensor, Outputs]:
        """Returns the loss, and the answers, which can be another's `teacher`."""
        inputs, *answers = (torch.as_tensor(part, device=self.device) for part in batch)
        self.wrapped = next(self._wraps)
        blocks, found = self.predict(inputs, len(answers[0]))
        loss = _loss(blocks, found, answers, teacher)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self._learning, 2.0)
        self._muon.step(rate)
        for group in self._adam.param_groups:
            group["lr"] = rate * group["share"]
        self._adam.step()
        self._adam.zero_grad()
        return loss.detach(), (blocks.detach(), found.detach())

    def predict(self, inputs: Tensor, outlined: int) -> Outputs:
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.bfloat16):
            exact = torch.bfloat16 if self.bfloat16 else torch.float32
            inputs = inputs[:, : self.inputs].to(exact, memory_format=torch.channels_last)
            blocks, features = network.encode(self, self.kind, inputs)
            # Sliced with their channels last, the gradients keep that faster layout.
            near = [f.movedim(1, -1)[:outlined].movedim(-1, 1) for f in features]
            return blocks.float(), network.decode(self, self.kind, near).float().contiguous()


def _loss(blocks: Tensor, found: Tensor, answers: list[Tensor], teacher: Outputs | None) -> Tensor:
    pixels, cover, sizes, nuclei = answers
    entropy = functional.binary_cross_entropy_with_logits
    inside, wanted, weight = pixels[:, 0], pixels[:, 1:-1], pixels[:, -1]
    cell, flows = inside, wanted.nan_to_num()
    told, sizes = nuclei[:, None, None].expand_as(blocks[:, 1]), sizes[..., None, None]
    if teacher is not None:
        coarse, fine = teacher
        cell, flows = cell.lerp(fine[:, 0].sigmoid(), _TRUST), flows.lerp(fine[:, 1:], _TRUST)
        sizes = sizes.lerp(coarse[:, 2:].softmax(dim=1), _TRUST)
        told = torch.where(told.isnan(), coarse[:, 1].sigmoid(), told)
    astray = ((found[:, 1:] - flows) * ~wanted.isnan()).square().sum(dim=1)
    loss = entropy(found[:, 0], cell, weight) + _FLOW_WEIGHT * (astray * inside * weight).mean()

    # Size and kind are asked where the cells are, and sparse crops count nearly as much.
    share, known = cover[:, 0], cover[:, 1]
    where = share / (share.mean(dim=(1, 2), keepdim=True) + 0.05)
    size = -(blocks[:, 2:].log_softmax(dim=1) * sizes).sum(dim=1)
    kind = entropy(blocks[:, 1], told.nan_to_num(), where * ~told.isnan())
    covered = entropy(blocks[:, 0], share / known.clamp(min=1e-6), known)
    return loss + _BLOCK_WEIGHT * ((size * where).mean() + kind / 2 + 2 * covered)
