"""Linear assignment problems against SciPy, lap and LEMON."""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from math import prod
from pathlib import Path

import numpy as np
from harness import (
    BENCH_DIRECTORY,
    HELD_OUT_SEED,
    Row,
    generate_splitmix64,
    get_program_path,
    get_scratch_path,
    is_selected,
    measure_process,
    run_alternately,
    run_program,
)
from numpy.typing import NDArray

PROGRAMS = ["bench_assignment", "bench_lemon_assignment"]
PEERS = ["scipy", "lap"]
DEBIAN_PEERS = ["liblemon-dev"]

Integers = NDArray[np.int64]
# By name: a function that writes the problem and returns its directory, and the peers that can solve it.
Inputs = dict[str, tuple[Callable[[], Path], list[str]]]

TIMEOUT_SECONDS = 10
SQUARE_PEERS = ["SciPy", "lap", "LEMON simplex"]
SPARSE_PEERS = ["LEMON scaling", *SQUARE_PEERS]
OPTIMA = {
    "uniform 1000": 1585749,
    "uniform 4000": 1654384,
    "Euclidean 1000": 34680938,
    "Euclidean 4000": 67743526,
}


def draw_integers(*shape: int, bound: int = 1_000_000, held_out: bool = False) -> Integers:
    if held_out:
        return np.random.default_rng([HELD_OUT_SEED, *shape]).integers(0, bound, shape)
    return (generate_splitmix64(prod(shape)) % np.uint64(bound)).astype(np.int64).reshape(shape)


def write_problem(costs: Integers, shape: tuple[int, ...], starts: object = (), targets: object = ()) -> Path:
    directory = get_scratch_path("assignment")
    directory.mkdir(exist_ok=True)
    (directory / "shape").write_text(" ".join(map(str, shape)))
    for name, values, dtype in (("costs", costs, "f8"), ("starts", starts, "i8"), ("targets", targets, "i4")):
        np.asarray(values, dtype=dtype).tofile(directory / name)
    return directory


def write_uniform(
    *shape: int, bound: int = 1_000_000, max_cost: int | None = None, held_out: bool = False
) -> Path:
    """`shape` is (rows, columns) or (problem count, rows, columns)."""
    costs = np.clip(draw_integers(*shape, bound=bound, held_out=held_out), 0, max_cost)
    return write_problem(costs, (1, *shape)[-3:])


def write_distances(rows: int, columns: int, axis_count: int = 2, held_out: bool = False) -> Path:
    points = draw_integers(rows + columns, axis_count, held_out=held_out)
    squares = sum((points[:rows, None, axis] - points[None, rows:, axis]) ** 2 for axis in range(axis_count))
    return write_problem(np.asarray(np.sqrt(squares), dtype=np.int64), (1, rows, columns))


def write_sparse(size: int, radius: int, bound: int, held_out: bool = False) -> Path:
    """Each row has its diagonal entry and up to nine others within `radius` columns.

    Costs start at 1, since SciPy drops zeros, and `bound` is small, since lap fails on paths that cost 1e6.
    """
    rows = np.arange(size)[:, None]
    offsets, costs = draw_integers(2, size, 10, held_out=held_out)
    columns = (rows + (offsets % (2 * radius + 1) - radius) * (np.arange(10) > 0)) % size
    pairs, first = np.unique(rows * size + columns, return_index=True)
    starts = np.searchsorted(pairs, np.arange(size + 1) * size)
    return write_problem(1 + costs.ravel()[first] % bound, (1, size, size), starts, pairs % size)


INPUTS: Inputs = {
    "uniform 1000": (partial(write_uniform, 1000, 1000), SQUARE_PEERS),
    "uniform 4000": (partial(write_uniform, 4000, 4000), SQUARE_PEERS),
    "Euclidean 1000": (partial(write_distances, 1000, 1000), SQUARE_PEERS),
    "Euclidean 4000": (partial(write_distances, 4000, 4000), SQUARE_PEERS),
    "small 10 x 10": (partial(write_uniform, 2000, 10, 10), SQUARE_PEERS),
    "small 30 x 30": (partial(write_uniform, 500, 30, 30), SQUARE_PEERS),
    "small 100 x 100": (partial(write_uniform, 100, 100, 100), SQUARE_PEERS),
    "rectangular 1000 x 2000": (partial(write_uniform, 1000, 2000), SQUARE_PEERS),
    "rectangular 2000 x 1000": (partial(write_uniform, 2000, 1000), ["SciPy", "lap"]),
    "rectangular 1000 x 1100, in a plane": (partial(write_distances, 1000, 1100), SQUARE_PEERS),
    "tied 2000, ten values": (partial(write_uniform, 2000, 2000, bound=10), SQUARE_PEERS),
    "tied 2000, all equal": (partial(write_uniform, 2000, 2000, bound=1), SQUARE_PEERS),
    "tied 1000, rare zeros among ones": (
        partial(write_uniform, 1000, 1000, bound=500, max_cost=1),
        SQUARE_PEERS,
    ),
    "tied 1000, on a line": (partial(write_distances, 1000, 1000, 1), SQUARE_PEERS),
    "sparse 100000, random": (partial(write_sparse, 100_000, 50_000, 10_000), SPARSE_PEERS),
    "sparse 100000, banded": (partial(write_sparse, 100_000, 20, 10_000), SPARSE_PEERS),
    "sparse 100000, four values": (partial(write_sparse, 100_000, 50_000, 4), SPARSE_PEERS),
}
HELD_OUT_INPUTS: Inputs = {
    "uniform 1500": (partial(write_uniform, 1500, 1500, held_out=True), SQUARE_PEERS),
    "Euclidean 1500": (partial(write_distances, 1500, 1500, held_out=True), SQUARE_PEERS),
    "Euclidean 1200, 5 axes": (partial(write_distances, 1200, 1200, 5, held_out=True), SQUARE_PEERS),
    "small 50 x 50": (partial(write_uniform, 200, 50, 50, held_out=True), SQUARE_PEERS),
    "rectangular 800 x 1300": (partial(write_uniform, 800, 1300, held_out=True), SQUARE_PEERS),
    "tied 1500, 100 values": (partial(write_uniform, 1500, 1500, bound=100, held_out=True), SQUARE_PEERS),
    "sparse 10000": (partial(write_sparse, 10_000, 500, 1000, held_out=True), SPARSE_PEERS),
}


def compare_inputs(inputs: Inputs) -> Iterator[Row]:
    script = [sys.executable, BENCH_DIRECTORY / "peers/assignment_packages.py"]
    lemon = get_program_path(PROGRAMS[1])
    commands = {
        "SciPy": [*script, "scipy"], "lap": [*script, "lap"],
        "LEMON simplex": [lemon, "simplex"], "LEMON scaling": [lemon, "scaling"],
    }  # fmt: skip
    for name, (write, peers) in inputs.items():
        if not is_selected(name):
            continue
        directory = write()
        ours, direct_call, *peer_runs = run_alternately(
            *(partial(run_program, PROGRAMS[0], mode, directory) for mode in ("model", "call")),
            *(partial(measure_process, [*commands[peer], directory], 1, TIMEOUT_SECONDS) for peer in peers),
        )
        optimum = OPTIMA.get(name, direct_call.values["cost"])
        for peer, theirs in zip(peers, peer_runs, strict=True):
            agree = ours.values["cost"] == optimum and (theirs.timed_out or theirs.values["cost"] == optimum)
            yield Row(
                name, peer, ours, theirs, agree, note=f"solve_assignment alone: {direct_call.seconds:.3g} s"
            )


def run() -> Iterator[Row]:
    return compare_inputs(INPUTS)


def run_held_out() -> Iterator[Row]:
    return compare_inputs(HELD_OUT_INPUTS)
