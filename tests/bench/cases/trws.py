"""TRW-S on two threads against itself on one, with the peak memory of the process."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from harness import Measurement, Row, get_scratch_path, run_alternately, run_program
from vision_problems import Integers, compute_stereo_unaries, read_image

PROGRAMS = ["factorloom", "bench_label_graph"]
PEERS = ["numpy", "pillow"]


def generate_problems() -> Iterator[tuple[str, Integers, str]]:
    yield "tsukuba", compute_stereo_unaries("tsukuba"), "iterations=200"
    teddy = compute_stereo_unaries("teddy")
    yield "teddy", teddy, "iterations=100"
    tiled = np.pad(teddy, ((0, 1024 - 375), (0, 1024 - 450), (0, 4)), mode="symmetric")
    yield "1024x1024x64, teddy tiled", tiled, "iterations=30"
    yield "1024x1024x64, noise", np.random.default_rng(0).integers(0, 61, tiled.shape), "iterations=30"
    brain = read_image("large/brain128.png").reshape(128, 128, 128, 1)
    yield "128x128x128x16, brain", np.abs(brain - 12 * np.arange(16)), "iterations=30"


def solve_as_grid(options: str, threads: int) -> Measurement:
    energy = ("--pairwise", "linear", "--weight", 20, "--truncate", 2)
    solver_options = ("--solver", f"trws:tolerance=0,{options}", "--threads", threads, "--json")
    return run_program(
        "factorloom",
        "grid",
        get_scratch_path("unary.npy"),
        *energy,
        *solver_options,
        "-o",
        get_scratch_path("labels.npy"),
        threads=threads,
    )


def solve_as_graph(options: str, threads: int) -> Measurement:
    arrays = (get_scratch_path(f"{name}.npy") for name in ("unary", "weights", "pairs"))
    return run_program(
        "bench_label_graph", *arrays, 2, f"trws:tolerance=0,{options}", threads, threads=threads
    )


def write_as_graph(unaries: Integers) -> None:
    """Permutes the pixel indices, so that grid detection fails."""
    height, width, labels = unaries.shape
    indices = np.random.default_rng(0).permutation(height * width).reshape(height, width)
    ends = [(indices[:, :-1], indices[:, 1:]), (indices[:-1], indices[1:])]
    pairs = np.concatenate([np.stack(endpoints, axis=-1).reshape(-1, 2) for endpoints in ends])
    rows = unaries.reshape(-1, labels)[np.argsort(indices.ravel())]
    for name, array in (("unary", rows), ("weights", np.full(len(pairs), 20)), ("pairs", pairs)):
        np.save(get_scratch_path(f"{name}.npy"), array.astype(np.float32))


def generate_runners() -> Iterator[tuple[str, Callable[[int], Measurement]]]:
    """Each runner takes the thread count."""
    for name, unaries, options in generate_problems():
        np.save(get_scratch_path("unary.npy"), unaries.astype(np.float32))
        yield name, partial(solve_as_grid, options)
    write_as_graph(compute_stereo_unaries("teddy"))
    yield "teddy, as a graph", partial(solve_as_graph, "iterations=100")


def run() -> Iterator[Row]:
    for name, runner in generate_runners():
        two, one = run_alternately(partial(runner, 2), partial(runner, 1))
        same = all(one.values[key] == two.values[key] for key in ("energy", "lower_bound"))
        note = "{iterations} iterations, energy {energy:.0f}, bound {lower_bound:.0f}".format(**one.values)
        yield Row(name, "one thread", two, one, same, threads=2, note=note)
