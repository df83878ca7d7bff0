"""graph_cut on k-nearest-neighbor graphs of random points, against the Boykov-Kolmogorov library."""

from collections.abc import Iterator

import cut_problems
import numpy as np
from harness import Row
from neighbor_graphs import generate_neighbor_graph

PROGRAMS = cut_problems.PROGRAMS
PEERS = ["numpy", "scipy"]
DEBIAN_PEERS = ["libmaxflow-dev"]

POINT_COUNT = 200_000


def compare_graph(
    name: str, axis_count: int, k: int, strength: int, seeded: bool = False, ordered: bool = False
) -> Row:
    """The unaries are a smooth signal with added noise or, if `seeded`, its sign at 1% of the points."""
    random = np.random.default_rng(0)
    graph = generate_neighbor_graph(random, POINT_COUNT, axis_count, k, strength, ordered)
    if seeded:
        log_odds = 10000 * np.sign(graph.signal) * (random.random(POINT_COUNT) < 0.01)
    else:
        log_odds = np.rint(20 * graph.signal + 40 * random.normal(size=POINT_COUNT))
    unaries = np.maximum(np.stack([-log_odds, log_odds], axis=1), 0)
    return cut_problems.compare_cuts(
        name, "libmaxflow", unaries=unaries, weights=graph.weights, pairs=graph.pairs
    )


def run() -> Iterator[Row]:
    yield compare_graph("2-D, k=8, weak", 2, 8, 10)
    yield compare_graph("2-D, k=8, strong, in spatial order", 2, 8, 100, ordered=True)
    yield compare_graph("2-D, k=8, seeds only, in spatial order", 2, 8, 100, seeded=True, ordered=True)
    yield compare_graph("3-D, k=10, weak", 3, 10, 5)
    yield compare_graph("3-D, k=10, strong", 3, 10, 60)
    yield compare_graph("3-D, k=8, seeds only", 3, 8, 100, seeded=True)
