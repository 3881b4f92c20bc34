"""How many objects each clump holds, and where they meet. `docs/counting.md` has the method."""

from functools import cache
from pathlib import Path

from demarcate.core.perceptron import Network, load_network


@cache
def shipped_network(name: str, features: tuple[str, ...]) -> Network:
    return load_network(Path(__file__).with_name("models") / f"{name}.json", features)
