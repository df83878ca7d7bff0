"""ad3_bound.py DIRECTORY TARGET ETA TIMEOUT: how long AD3 takes to raise its bound to the target.

AD3 logs its bound and its own clock every 50 iterations, and is stopped at the target or after TIMEOUT
seconds. Building its graph is not timed.
"""

import json
import os
import re
import signal
import sys
from pathlib import Path
from typing import Any

import ad3
import numpy as np


def create_multi_variables(graph: ad3.PFactorGraph, unaries: np.ndarray) -> list[Any]:
    variables = [graph.create_multi_variable(len(row)) for row in unaries]
    for variable, row in zip(variables, unaries, strict=True):
        variable.set_log_potentials(-row)
    return variables


def add_grid(graph: ad3.PFactorGraph, directory: Path) -> float:
    """Returns the energy that the graph leaves out. Binary grids get AD3's closed-form pair factors."""
    unaries, weights = (np.load(directory / f"{name}.npy").astype(float) for name in ("unaries", "weights"))
    height, width, labels = unaries.shape
    unaries = unaries.reshape(-1, labels)
    edges = [(i, i + width, w) for i, w in enumerate(weights[0].flat) if i // width + 1 < height]
    edges += [(i, i + 1, w) for i, w in enumerate(weights[1].flat) if i % width + 1 < width]
    constant = 0.0
    if labels == 2:
        constant = unaries[:, 0].sum()
        scores = unaries[:, 0] - unaries[:, 1]
        counted = [graph.create_binary_variable() for _ in scores]
        for i, j, weight in edges:
            graph.create_factor_pair([counted[i], counted[j]], 2 * weight)
            scores[[i, j]] -= weight
        for variable, score in zip(counted, scores, strict=True):
            variable.set_log_potential(score)
    else:
        variables = create_multi_variables(graph, unaries)
        for i, j, weight in edges:
            graph.create_factor_dense([variables[i], variables[j]], (weight * (np.eye(labels) - 1)).ravel())
        counted = [variable.get_state(1) for variable in variables]
    min_count = int(np.load(directory / "range.npy")[0])  # the active bound
    graph.create_factor_budget(counted, len(counted) - min_count, [True] * len(counted))
    return constant


def add_correspondence(graph: ad3.PFactorGraph, directory: Path) -> float:
    unaries, edges, tables = (np.load(directory / f"{name}.npy") for name in ("unaries", "edges", "tables"))
    variables = create_multi_variables(graph, unaries)
    for (i, j), table in zip(edges, tables, strict=True):
        graph.create_factor_dense([variables[i], variables[j]], -table.ravel())
    for column in range(unaries.shape[1]):
        graph.create_factor_logic("ATMOSTONE", [variable.get_state(column) for variable in variables])
    return 0.0


def main() -> None:
    directory = Path(sys.argv[1])
    target, eta, timeout_seconds = map(float, sys.argv[2:])
    graph = ad3.PFactorGraph()
    constant = (add_grid if (directory / "range.npy").exists() else add_correspondence)(graph, directory)
    log, output = os.pipe()
    solver = os.fork()
    if solver == 0:
        os.dup2(output, 1)
        graph.solve(eta=eta, adapt=True, max_iter=10**6, verbose=2)
        os._exit(0)
    os.close(output)
    last = {"seconds": float("inf"), "bound": -float("inf"), "iterations": 0}
    for line in os.fdopen(log):
        if check := re.search(r"Iteration = (\d+).*Best dual obj = (\S+).*Time = (\S+)", line):
            last = {
                "seconds": float(check[3]),
                "bound": constant - float(check[2]),
                "iterations": int(check[1]),
            }
            if last["bound"] >= target or last["seconds"] > timeout_seconds:
                break
    os.kill(solver, signal.SIGKILL)
    os.waitpid(solver, 0)
    print(json.dumps(last))


if __name__ == "__main__":
    main()
