"""Fit the network's weights with PyTorch."""

from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from demarcate.core.parallel import thread_count
from demarcate.models import network
from demarcate.teaching.muon import Muon

Weights = Mapping[str, np.ndarray]

_FLOW_WEIGHT = 3.0
_BLOCK_WEIGHT = 0.12


def random_weights(seed: int) -> dict[str, np.ndarray]:
    """He's start, with the end of each residual branch and the outputs near 0."""
    rng, weights = np.random.default_rng(seed), {}
    for name, shape in network.weight_shapes().items():
        quiet = name.endswith(("b.weight", "pixels.weight", "blocks.weight"))
        spread = np.sqrt((0.05 if quiet else 1.5) / np.prod(shape[1:])) * (len(shape) > 1)
        weights[name] = rng.normal(0, spread, shape).astype(np.float32)
    return weights


class Trainer:
    """The network as `Operations` on tensors. Filters are kept as matrices, which Muon needs."""

    def __init__(self, weights: Weights) -> None:
        # With a thread on every core, all of them wait whenever another program takes one.
        torch.set_num_threads(max(thread_count() // 2, 1))
        self.device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self.bfloat16 = (
            torch.cuda.is_bf16_supported(including_emulation=False)
            if self.device.type == "cuda"
            else torch.cpu._is_avx512_bf16_supported()
        )
        self.parameters = {
            name: torch.tensor(
                np.moveaxis(values, 1, -1).reshape(len(values), -1) if values.ndim > 1 else values,
                dtype=torch.float32,
                device=self.device,
                requires_grad=True,
            )
            for name, values in weights.items()
        }

    def weights(self) -> dict[str, np.ndarray]:
        found = {}
        for name, shape in network.weight_shapes().items():
            values = self.parameters[name].detach().cpu().numpy()
            if len(shape) > 1:
                values = np.moveaxis(values.reshape(shape[0], *shape[2:], -1), -1, 1)
            found[name] = values.copy()
        return found

    def fit(
        self, batches: Callable[[], Sequence[np.ndarray | Tensor]], steps: int, rate: float
    ) -> Iterator[Tensor]:
        """Take a step for each batch, and yield its loss. The rate rises, then falls to 0."""
        inner = {
            name: values
            for name, values in self.parameters.items()
            if values.ndim > 1 and not name.startswith(("pixels", "blocks"))
        }
        outer = [values for name, values in self.parameters.items() if name not in inner]
        muon = Muon(inner.values())
        adam = torch.optim.AdamW(outer, rate, betas=(0.9, 0.98), weight_decay=0.0)
        for step in range(steps):
            loss = self._loss(batches())
            loss.backward()
            torch.nn.utils.clip_grad_norm_(self.parameters.values(), 2.0)
            share = min((step + 1) / min(steps / 10, 300), 1, (steps - step) / (0.8 * steps))
            muon.step(rate * share)
            adam.param_groups[0]["lr"] = rate * share
            adam.step()
            adam.zero_grad()
            yield loss.detach()

    def _loss(self, batch: Sequence[np.ndarray | Tensor]) -> Tensor:
        inputs, pixels, cover, sizes, nuclei = (
            torch.as_tensor(a, device=self.device) for a in batch
        )
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.bfloat16):
            exact = torch.bfloat16 if self.bfloat16 else torch.float32
            inputs = inputs.to(exact, memory_format=torch.channels_last)
            blocks, features = network.encode(self, inputs)
            # Sliced with their channels last, the gradients keep that faster layout.
            near = [f.movedim(1, -1)[: len(pixels)].movedim(-1, 1) for f in features]
            found = network.decode(self, near)
        found, blocks = found.float().contiguous(), blocks.float()
        entropy = functional.binary_cross_entropy_with_logits

        cell, weight = pixels[:, 0], pixels[:, -1]
        loss = entropy(found[:, 0], cell, weight)
        wanted = pixels[:, 1:-1]
        astray = ((found[:, 1:] - wanted.nan_to_num()) * ~wanted.isnan()).square().sum(dim=1)
        loss = loss + _FLOW_WEIGHT * (astray * cell * weight).mean()

        # Size and kind are asked where the cells are, and sparse crops count nearly as much.
        share, known = cover[:, 0], cover[:, 1]
        where = share / (share.mean(dim=(1, 2), keepdim=True) + 0.05)
        size = -(blocks[:, 2:].log_softmax(dim=1) * sizes[..., None, None]).sum(dim=1)
        told = nuclei[:, None, None].expand_as(share)
        kind = entropy(blocks[:, 1], told.nan_to_num(), where * ~told.isnan())
        covered = entropy(blocks[:, 0], share / known.clamp(min=1e-6), known)
        return loss + _BLOCK_WEIGHT * ((size * where).mean() + kind / 2 + 2 * covered)

    def conv(self, x: Tensor, name: str, width: int, side: int, stride: int = 1) -> Tensor:
        filters = self.parameters[f"{name}.weight"].view(width, side, side, -1).permute(0, 3, 1, 2)
        bias = self.parameters[f"{name}.bias"]
        return functional.conv2d(x, filters, bias, stride, (side - stride) // 2)

    def relu(self, x: Tensor) -> Tensor:
        return x.relu_()

    def add(self, x: Tensor, y: Tensor) -> Tensor:
        return x + y

    def enlarge(self, x: Tensor) -> Tensor:
        return functional.interpolate(x, scale_factor=2)

    def unfold(self, x: Tensor) -> Tensor:
        return functional.pixel_shuffle(x, 2)
