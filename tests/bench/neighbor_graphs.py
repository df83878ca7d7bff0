"""Graphs that connect random points to their nearest neighbors."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree


@dataclass
class NeighborGraph:
    signal: NDArray[np.float64]  # by point: a smooth function of its position, from -1 to 1
    pairs: NDArray[np.int64]
    weights: NDArray[np.float64]  # integers, largest on the shortest edges


def generate_neighbor_graph(
    rng: np.random.Generator, point_count: int, axis_count: int, k: int, strength: int, ordered: bool
) -> NeighborGraph:
    """The points lie in the unit cube. If `ordered`, they are numbered along 200 stripes."""
    points = rng.random((point_count, axis_count))
    if ordered:
        points = points[np.lexsort((points[:, 1], np.floor(200 * points[:, 0])))]
    nearest = KDTree(points).query(points, k + 1)[1][:, 1:]
    pairs = np.stack([np.repeat(np.arange(point_count), k), nearest.ravel()], axis=1)
    keys = np.unique(pairs.min(axis=1) * point_count + pairs.max(axis=1))
    pairs = np.stack(np.divmod(keys, point_count), axis=1)
    lengths = np.linalg.norm(points[pairs[:, 0]] - points[pairs[:, 1]], axis=1)
    weights = 1 + np.floor(strength * np.exp(-((lengths / lengths.mean()) ** 2)))
    return NeighborGraph(np.sin(9 * points[:, 0]) * np.cos(7 * points[:, 1]), pairs, weights)
