"""What a paper that used Demarcate should cite."""

from collections.abc import Mapping
from typing import Any

_WINTER = (
    'Winter et al., "Separating touching cells using pixel replicated elliptical shape models" '
    "(2019)."
)
_KOPRIVA = (
    'Kopriva et al., "Unsupervised segmentation of low-contrast multichannel images", '
    "Scientific Reports 5:11576 (2015)."
)


def references(version: str, options: Mapping[str, Any]) -> str:
    """The program, and the published methods that these options use."""
    method = str(options.get("method"))
    works = [f"The Demarcate developers, Demarcate, version {version} (software)."]
    works += [_WINTER] * (method == "pr" or options.get("fusion", "none") != "none")
    works += [_KOPRIVA] * method.startswith("ekm")
    return "".join(f"{line}\n" for line in ("Please cite:", *works))
