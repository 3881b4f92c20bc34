"""Rebuild the foreground network: `python -m benchmarks.train_foreground`.

This one script needs PyTorch, which Demarcate itself does not. It takes about an hour on one
core with bfloat16 instructions, and 4 GB of memory.
"""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from benchmarks import foreground_scenes
from benchmarks.data import CELL_SETS
from demarcate.cells.foreground import network

INPUTS, OUTPUTS = 6, len(network.Verdict._fields)
CHANNELS = {
    "down0": (INPUTS, 16),
    "down1a": (16, 32),
    "down1b": (32, 32),
    "down2a": (32, 64),
    "down2b": (64, 64),
    "down3a": (64, 64),
    "down3b": (64, 64),
    "up2": (64, 32),
    "up1a": (32, 32),
    "up1b": (32, 16),
    "up0": (16, 16),
}
BATCH, CROP = 8, 80
POOL = 4000
"""The examples at hand. Every second step replaces the oldest."""


def build() -> nn.ModuleDict:
    layers = {
        name: nn.Sequential(
            nn.Conv2d(*sizes, 3, padding=1, bias=False), nn.BatchNorm2d(sizes[1]), nn.ReLU(True)
        )
        for name, sizes in CHANNELS.items()
    }
    layers["out"] = nn.Conv2d(CHANNELS["up0"][1], OUTPUTS, 1)
    return nn.ModuleDict(layers).to(memory_format=torch.channels_last)


def batch(rng: np.random.Generator, pool: np.ndarray) -> torch.Tensor:
    """Random crops, often at an example's border, in one of eight orientations."""
    room = foreground_scenes.SIDE - CROP
    corners = np.clip(rng.integers(-8, room + 9, (BATCH, 2)), 0, room)
    crops = [pool[rng.integers(len(pool)), :, y : y + CROP, x : x + CROP] for y, x in corners]
    tensor = torch.from_numpy(np.stack(crops)).flip([a for a in (2, 3) if rng.random() < 0.5])
    return tensor.transpose(2, 3) if rng.random() < 0.5 else tensor


def loss(layers: nn.ModuleDict, examples: torch.Tensor) -> torch.Tensor:
    inputs, targets, weights = examples.split([INPUTS, OUTPUTS, OUTPUTS], dim=1)
    with torch.autocast("cpu", torch.bfloat16):
        outputs = network.wiring(
            inputs.to(torch.bfloat16, memory_format=torch.channels_last),
            lambda name, x: layers[name](x),
            lambda x: functional.max_pool2d(x, 2),
            lambda fine, coarse: fine + functional.interpolate(coarse, scale_factor=2.0),
        )
    outputs, targets, weights = (t.float().contiguous() for t in (outputs, targets, weights))
    odds = functional.binary_cross_entropy_with_logits(
        outputs[:, :-1], targets[:, :-1], weights[:, :-1]
    )
    return (OUTPUTS - 1) * odds + (weights[:, -1] * (outputs[:, -1] - targets[:, -1]) ** 2).mean()


def orthogonalised(update: torch.Tensor) -> torch.Tensor:
    """Bring all singular values near 1: the Newton-Schulz step of Jordan's Muon optimiser."""
    matrix = update.flatten(1) / (update.norm() + 1e-7)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = 3.4445 * matrix + (2.0315 * gram @ gram - 4.775 * gram) @ matrix
    return matrix.view(update.shape)


def train(rng: np.random.Generator, examples: Iterator[np.ndarray], steps: int) -> nn.ModuleDict:
    """Muon for the 3 x 3 kernels, and Adam for the rest."""
    shape = (INPUTS + 2 * OUTPUTS, *foreground_scenes.SHAPE)
    pool = np.fromiter(examples, np.dtype((np.float16, shape)), min(POOL, steps))
    layers = build()
    momenta = {layers[name][0].weight: torch.zeros(1) for name in CHANNELS}
    adam = torch.optim.Adam([p for p in layers.parameters() if p not in momenta], fused=True)
    recent = []
    for step in range(steps):
        if step % 2:
            pool[step // 2 % len(pool)] = next(examples)
        pace = min(1, (step + 1) / 30, (steps - step) / (0.8 * steps))
        adam.param_groups[0]["lr"] = 0.005 * pace
        layers.zero_grad()
        error = loss(layers, batch(rng, pool))
        error.backward()
        adam.step()
        with torch.no_grad():
            for kernel in momenta:
                momenta[kernel] = 0.9 * momenta[kernel] + kernel.grad
                update = orthogonalised(kernel.grad + 0.9 * momenta[kernel])
                kernel -= 0.015 * pace * (update + 0.02 * kernel)
        recent.append(error.item())
        if step % 1000 == 999:
            print(f"step {step + 1}: loss {np.mean(recent[-1000:]):.4f}", flush=True)
    return layers.eval()


def export(layers: nn.ModuleDict, path: Path) -> None:
    """Fold the batch norms in, and store whole-number weights with a scale for each channel."""
    stored = {}
    for name, layer in layers.items():
        conv = layer if name == "out" else nn.utils.fuse_conv_bn_eval(layer[0], layer[1])
        weights = conv.weight.detach().contiguous().numpy()
        scales = np.abs(weights).max(axis=(1, 2, 3)) / 127
        stored[name] = {
            "shape": weights.shape,
            "scales": [float(f"{scale:.6g}") for scale in scales],
            "biases": [round(bias, 5) for bias in conv.bias.tolist()],
            "weights": np.rint(weights / scales[:, None, None, None]).astype(int).ravel().tolist(),
        }
    text = json.dumps({"version": network.VERSION, "layers": stored}, separators=(",", ":"))
    path.write_text(text + "\n", encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--without", choices=CELL_SETS, help="leave this set out")
    parser.add_argument("--steps", type=int, default=80_000)
    parser.add_argument("--out", type=Path, default=network.WEIGHTS)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    sets = [name for name in CELL_SETS if name != arguments.without]
    examples = foreground_scenes.examples(rng, sets)
    arguments.out.parent.mkdir(parents=True, exist_ok=True)
    export(train(rng, examples, arguments.steps), arguments.out)


if __name__ == "__main__":
    main()
