"""Random instances of classic combinatorial problems, as .wcsp files."""

import itertools
import random
from collections.abc import Sequence
from pathlib import Path

from harness import get_scratch_path

FORBIDDEN = 10**8
# A scope, and the labelings of it that have a cost.
CostFunction = tuple[Sequence[int], dict[tuple[int, ...], int]]


def write_wcsp(name: str, label_counts: list[int], functions: list[CostFunction]) -> Path:
    lines: list[Sequence[object]] = [
        (name, len(label_counts), max(label_counts), len(functions), FORBIDDEN),
        label_counts,
    ]
    for scope, costs in functions:
        lines.append((len(scope), *scope, 0, len(costs)))
        lines += [(*labels, cost) for labels, cost in costs.items()]
    path = get_scratch_path(f"{name}.wcsp")
    path.write_text("".join(" ".join(map(str, line)) + "\n" for line in lines))
    return path


def draw_pairs(rng: random.Random, size: int, count: int) -> list[tuple[int, int]]:
    return rng.sample(list(itertools.combinations(range(size), 2)), count)


def write_sat(rng: random.Random, size: int, count: int, length: int, hard: bool = False) -> Path:
    """Satisfiability, or its weighted maximum."""
    functions: list[CostFunction] = []
    for _ in range(count):
        violating = tuple(rng.randrange(2) for _ in range(length))
        functions.append(
            (rng.sample(range(size), length), {violating: FORBIDDEN if hard else rng.randint(1, 9)})
        )
    return write_wcsp(f"{'' if hard else 'max-'}{length}-sat-{size}", [2] * size, functions)


def write_clique(rng: random.Random, size: int, missing_edge_count: int) -> Path:
    """Maximum-weight clique."""
    functions: list[CostFunction] = [([v], {(0,): rng.randint(1, 9)}) for v in range(size)]
    functions += [(pair, {(1, 1): FORBIDDEN}) for pair in draw_pairs(rng, size, missing_edge_count)]
    return write_wcsp(f"clique-{size}", [2] * size, functions)


def write_max_cut(rng: random.Random, size: int, edge_count: int) -> Path:
    functions: list[CostFunction] = [
        (pair, dict.fromkeys([(0, 0), (1, 1)], rng.randint(1, 9)))
        for pair in draw_pairs(rng, size, edge_count)
    ]
    return write_wcsp(f"max-cut-{size}", [2] * size, functions)


def write_csp(
    rng: random.Random, size: int, label_count: int, count: int, tightness: float, hard: bool
) -> Path:
    """Pairwise constraints that each forbid or penalize a fraction `tightness` of the labelings."""
    functions: list[CostFunction] = []
    for pair in draw_pairs(rng, size, count):
        violating = [
            entry for entry in itertools.product(range(label_count), repeat=2) if rng.random() < tightness
        ]
        functions.append((pair, {entry: FORBIDDEN if hard else rng.randint(1, 9) for entry in violating}))
    return write_wcsp(f"{'' if hard else 'max-'}csp-{size}", [label_count] * size, functions)


def write_coloring(rng: random.Random, size: int, color_count: int, edge_count: int) -> Path:
    """Minimizes the number of edges with the same color at both ends."""
    same: dict[tuple[int, ...], int] = {(color, color): 1 for color in range(color_count)}
    return write_wcsp(
        f"coloring-{size}", [color_count] * size, [(pair, same) for pair in draw_pairs(rng, size, edge_count)]
    )


def write_warehouses(rng: random.Random, sites: int, stores: int) -> Path:
    """Each store is supplied from a site that must be opened, at a cost by their distance."""
    positions = [complex(rng.random(), rng.random()) for _ in range(sites + stores)]
    functions: list[CostFunction] = [([site], {(1,): rng.randint(500, 1500)}) for site in range(sites)]
    for store in range(sites, sites + stores):
        functions.append(
            ([store], {(s,): round(1000 * abs(positions[s] - positions[store])) for s in range(sites)})
        )
        functions += [([site, store], {(0, site): FORBIDDEN}) for site in range(sites)]
    return write_wcsp(f"warehouses-{sites}", [2] * sites + [sites] * stores, functions)
