"""`auto` on k-nearest-neighbor graphs with many labels, against GCO's expansion run to convergence."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from harness import (
    HELD_OUT_SEED,
    Row,
    get_scratch_path,
    is_selected,
    run_alternately,
    run_peer_script,
    run_program,
)
from neighbor_graphs import generate_neighbor_graph

PROGRAMS = ["bench_label_graph"]
PEERS = ["numpy", "scipy", "gco-wrapper"]


class Problem(NamedTuple):
    axis_count: int
    k: int
    strength: int
    ordered: bool
    label_count: int
    truncation: int


PROBLEMS = [
    (2, 8, 10, False, 8, 1), (2, 8, 40, True, 8, 1), (2, 8, 10, True, 32, 4),
    (3, 10, 10, False, 16, 1), (3, 10, 30, True, 5, 1), (3, 8, 15, False, 16, 3),
]  # fmt: skip
HELD_OUT_PROBLEMS = [
    (2, 7, 30, False, 10, 1), (2, 10, 12, True, 7, 1), (2, 9, 18, False, 20, 2),
    (3, 8, 35, True, 12, 1), (3, 14, 6, False, 8, 3),
]  # fmt: skip


def compare_with_gco(name: str, problem: Problem, point_count: int, seed: int) -> Row:
    """The unaries are noise, lowered near the label that the graph's smooth signal gives."""
    rng = np.random.default_rng(seed)
    graph = generate_neighbor_graph(rng, point_count, *problem[:4])
    ground_truth = np.floor((graph.signal[:, None] + 1) / 2 * problem.label_count)
    error = (
        np.minimum(np.abs(np.arange(problem.label_count) - ground_truth), problem.truncation)
        / problem.truncation
    )
    arrays = (np.rint(20 * error) + rng.integers(0, 80, error.shape), graph.weights, graph.pairs)
    unaries, weights, pairs = paths = [
        get_scratch_path(f"{key}.npy") for key in ("unaries", "weights", "pairs")
    ]
    for path, array in zip(paths, arrays, strict=True):
        np.save(path, array.astype(np.float32))
    ours, theirs = run_alternately(
        partial(run_program, PROGRAMS[0], *paths, problem.truncation, "auto", 1),
        partial(run_peer_script, "gco_expansion.py", unaries, 1, problem.truncation, weights, pairs),
    )
    excess = ours.values["energy"] / theirs.values["energy"] - 1
    return Row(name, "GCO", ours, theirs, excess <= 0, metrics={"Relative energy": f"{excess:+.3%}"})


def compare_problems(problems: list[tuple], point_count: int, seed: int) -> Iterator[Row]:
    for problem in map(Problem._make, problems):
        graph = (
            f"{problem.axis_count}-D, k={problem.k}, weight {problem.strength}{', ordered' * problem.ordered}"
        )
        if is_selected(name := f"{graph}, {problem.label_count} labels, truncated at {problem.truncation}"):
            yield compare_with_gco(name, problem, point_count, seed)


def run() -> Iterator[Row]:
    return compare_problems(PROBLEMS, 50_000, 0)


def run_held_out() -> Iterator[Row]:
    return compare_problems(HELD_OUT_PROBLEMS, 30_000, HELD_OUT_SEED + 1)
