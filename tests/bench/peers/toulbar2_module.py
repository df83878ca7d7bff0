"""Solves a model file with pytoulbar2's defaults: toulbar2_module.py MODEL SECONDS.

The time covers reading and solving, but not the start of Python.
"""

import json
import sys
import time

import pytoulbar2


def main(path: str, limit: int) -> None:
    start = time.perf_counter()
    problem = pytoulbar2.CFN(resolution=0 if path.endswith(".wcsp") else 7)
    problem.Read(path)
    solution = problem.Solve(timeLimit=limit)
    seconds = time.perf_counter() - start
    # pytoulbar2 does not report whether its time limit ended the search.
    proven = seconds < 0.95 * limit
    print(json.dumps({"seconds": seconds, "labels": solution[0] if solution else None, "proven": proven}))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
