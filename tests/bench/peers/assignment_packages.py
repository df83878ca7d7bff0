"""assignment_packages.py scipy|lap DIRECTORY: times a package on the files of cases/assignment.py."""

import json
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import lap
import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.sparse import csr_array
from scipy.sparse.csgraph import min_weight_full_bipartite_matching


def main(peer: str, directory: Path) -> None:
    count, rows, columns = map(int, (directory / "shape").read_text().split())
    costs = np.fromfile(directory / "costs")
    starts = np.fromfile(directory / "starts", np.int64).astype(np.int32)
    targets = np.fromfile(directory / "targets", np.int32)
    solve: Callable[[Any], Any]
    if len(starts) == 0:
        problems = list(costs.reshape(count, rows, columns))
        lapjv = partial(lap.lapjv, extend_cost=rows != columns, return_cost=False)
        solve = linear_sum_assignment if peer == "scipy" else lapjv
    else:
        problems = [csr_array((costs, targets, starts), (rows, columns))]
        solve = (
            min_weight_full_bipartite_matching
            if peer == "scipy"
            else lambda _: lap.lapmod(rows, costs, starts, targets, return_cost=False)
        )

    seconds = float("inf")
    for _ in range(5 if count > 1 else 1):
        start = time.perf_counter()
        solutions = list(map(solve, problems))
        seconds = min(seconds, time.perf_counter() - start)

    total = 0.0
    for problem, (first, second) in zip(problems, solutions, strict=True):
        pairs = (first, second) if peer == "scipy" else (np.flatnonzero(first >= 0), first[first >= 0])
        total += float(problem[pairs].sum())
    print(json.dumps({"seconds": seconds / count, "cost": total}))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
