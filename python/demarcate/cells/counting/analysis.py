"""From a batch of clumps to described candidate objects: all that training shares with use."""

from typing import NamedTuple

import numpy as np

from demarcate.cells.clumps import Clumps
from demarcate.cells.counting.atoms import find_atoms
from demarcate.cells.counting.candidates import Candidates, find_candidates
from demarcate.cells.counting.chords import draw_chords
from demarcate.cells.counting.features import describe
from demarcate.cells.counting.graph import Graph, build_graph
from demarcate.cells.counting.holes import SHEET_GAPS, fill_holes, list_holes
from demarcate.cells.counting.outline import blurs, trace_outline
from demarcate.cells.counting.resolution import block_means, reduce_tiles, reductions
from demarcate.cells.counting.shading import Shading, no_shading, shade, smooth_shading
from demarcate.cells.counting.survey import HOLES, Summary, relative_spacing
from demarcate.cells.counting.tiles import Tiles, cut_tiles
from demarcate.cells.settings import Settings

_THIN = 8.0
"""In a plane clump less thick than this, chords miss many of the cuts."""
_SEAM_GAIN = {2: 0.7, 3: 0.1}
"""The lower, the deeper a seam in the image must be to divide an atom."""


class Analysis(NamedTuple):
    """A batch of clumps, ready to be scored."""

    tiles: Tiles
    """At the working resolution."""
    factors: np.ndarray
    """(n, 3): image pixels in one pixel of each tile."""
    atoms: np.ndarray
    """For each pixel of the tiles, its atom or -1."""
    graph: Graph
    candidates: Candidates
    features: np.ndarray


def filled_tiles(
    clumps: Clumps, indices: np.ndarray, rows: np.ndarray, summary: Summary, settings: Settings
) -> tuple[Tiles, np.ndarray]:
    """Tiles at the image's resolution with holes treated as asked, and a pixel of each gap."""
    tiles = cut_tiles(clumps, indices, relative_spacing(settings.spacing))
    if not rows[indices, HOLES].any():
        return tiles, np.empty(0, np.int64)
    holes = list_holes(clumps, indices, rows, tiles)
    if settings.holes == "background":
        return tiles, holes.middles
    return tiles, fill_holes(holes, rows[indices], summary, tiles)


def analyse(
    clumps: Clumps,
    indices: np.ndarray,
    rows: np.ndarray,
    summary: Summary,
    settings: Settings,
    image: np.ndarray | None,
) -> Analysis:
    """Analyse the clumps `indices`, which are in rising order. `image` has channels first."""
    tiles, gaps = filled_tiles(clumps, indices, rows, summary, settings)
    shades = None if image is None else shade(tiles, image, clumps.boxes[indices, :, 0])
    sheets = np.diff(np.searchsorted(np.sort(gaps), tiles.starts)) >= SHEET_GAPS
    # A sheet is up to twice as thick as its objects.
    radii = np.minimum(_working_radii(tiles, summary, settings), tiles.thickness / (1 + sheets))
    factors = reductions(tiles, radii)
    if (factors > 1).any():
        full, tiles = tiles, reduce_tiles(tiles, factors, gaps)
        if shades is not None:
            shades = block_means(shades[0], full, tiles, factors), shades[1]
    shading = no_shading(tiles) if shades is None else smooth_shading(tiles, *shades)
    outline = trace_outline(tiles)
    walls = draw_chords(tiles, outline, sheets)
    atoms, first = _atoms(tiles, shading, walls)
    graph = build_graph(tiles, outline, shading, walls, atoms, first)
    candidates = find_candidates(graph, tiles.ndim)
    features = describe(tiles, graph, candidates, shading.contrast, summary)
    return Analysis(tiles, factors, atoms, graph, candidates, features)


def _working_radii(tiles: Tiles, summary: Summary, settings: Settings) -> np.ndarray:
    """A thick clump is either a large object or many small ones with no gaps between them."""
    if not summary.radius:
        return tiles.thickness
    radii = np.minimum(tiles.thickness, 1.5 * summary.radius)
    return radii if settings.diameter else np.maximum(radii, tiles.thickness / 2)


def _relief(tiles: Tiles) -> np.ndarray:
    """The distance map. Where chords fail, as in all of 3-D, sharpening gives each bulge a peak."""
    if tiles.ndim == 3:
        sharp, _, broad = blurs(tiles, tiles.distance)
        return 2.5 * (sharp - 0.9 * broad)
    thin = tiles.thickness < _THIN
    sharp, fine, _ = blurs(tiles, tiles.distance, np.flatnonzero(thin))
    height, pixels = tiles.distance.copy(), np.repeat(thin, np.diff(tiles.starts))
    height[pixels] = 5 * (sharp[pixels] - fine[pixels])
    return height


def _atoms(tiles: Tiles, shading: Shading, walls: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Basins of the distance map between the chords; an image's dark seams divide them further."""
    parts = np.subtract(tiles.inside.view(bool) & (walls == 0), 1, dtype=np.int32)
    atoms, first = find_atoms(tiles, _relief(tiles), parts, walls)
    if not shading.contrast.any():
        return atoms, first
    height = tiles.distance * np.exp(2.5 * (shading.levels[1].clip(0, 2) - 1))
    height *= _SEAM_GAIN[tiles.ndim]
    return find_atoms(tiles, height, atoms, np.zeros_like(walls))
