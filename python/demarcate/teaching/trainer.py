"""Fit a network's weights with PyTorch."""

from collections.abc import Callable, Iterator, Sequence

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


def schedule(step: int, steps: int) -> float:
    """The share of the full rate: it rises, then falls to 0."""
    return min((step + 1) / min(steps / 10, 300), 1, (steps - step) / (0.8 * steps))


class Trainer(Tensors):
    """Learns a model's weights, but for a pretrained encoder's, on a GPU if there is one."""

    def __init__(self, model: Model) -> None:
        # With a thread on every core, all of them wait whenever another program takes one.
        torch.set_num_threads(max(thread_count() // 2, 1))
        super().__init__(model.values(), "cuda" if torch.cuda.is_available() else "cpu")
        self.bfloat16 = (
            torch.cuda.is_bf16_supported(including_emulation=False)
            if self.device.type == "cuda"
            else torch.cpu._is_avx512_bf16_supported()
        )
        self.kind, self.inputs = model.description.network, len(model.description.inputs)
        inner, outer = list[Tensor](), list[Tensor]()
        for name, tensor in self.parameters.items():
            if not network.is_pretrained(self.kind, name):
                is_inner = tensor.ndim > 1 and name.split(".")[-2] not in ("pixels", "blocks")
                (inner if is_inner else outer).append(tensor.requires_grad_())
        self.adam = torch.optim.AdamW(outer, betas=(0.9, 0.98), weight_decay=0.0)
        self._muon = Muon(inner)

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

    def step(self, batch: Parts, rate: float) -> tuple[Tensor, Outputs]:
        """Returns the loss, and the network's answers."""
        inputs, *answers = (torch.as_tensor(part, device=self.device) for part in batch)
        blocks, found = self.predict(inputs, len(answers[0]))
        loss = _loss(blocks, found, answers)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.parameters.values(), 2.0)
        self._muon.step(rate)
        for group in self.adam.param_groups:
            group["lr"] = rate * group.get("share", 1)
        self.adam.step()
        self.adam.zero_grad()
        return loss.detach(), (blocks.detach(), found.detach())

    def predict(self, inputs: Tensor, outlined: int) -> Outputs:
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.bfloat16):
            exact = torch.bfloat16 if self.bfloat16 else torch.float32
            inputs = inputs[:, : self.inputs].to(exact, memory_format=torch.channels_last)
            blocks, features = network.encode(self, self.kind, inputs)
            # Sliced with their channels last, the gradients keep that faster layout.
            near = [f.movedim(1, -1)[:outlined].movedim(-1, 1) for f in features]
            return blocks.float(), network.decode(self, self.kind, near).float().contiguous()


def _loss(blocks: Tensor, found: Tensor, answers: list[Tensor]) -> Tensor:
    pixels, cover, sizes, told = answers
    entropy = functional.binary_cross_entropy_with_logits
    cell, flows, weight = pixels[:, 0], pixels[:, 1:-1], pixels[:, -1]
    astray = ((found[:, 1:] - flows.nan_to_num()) * ~flows.isnan()).square().sum(dim=1)
    loss = (
        entropy(found[:, 0], cell, weight) + _FLOW_WEIGHT * (astray * (cell > 0.5) * weight).mean()
    )

    # Size and kind are asked where the cells are, and sparse crops count nearly as much.
    share, known = cover[:, 0], cover[:, 1]
    where = share / (share.mean(dim=(1, 2), keepdim=True) + 0.05)
    size = -(blocks[:, 2:].log_softmax(dim=1) * sizes).sum(dim=1)
    kind = entropy(blocks[:, 1], told.nan_to_num().expand_as(share), where * ~told.isnan())
    covered = entropy(blocks[:, 0], share / known.clamp(min=1e-6), known)
    return loss + _BLOCK_WEIGHT * ((size * where).mean() + kind / 2 + 2 * covered)
