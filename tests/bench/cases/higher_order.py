"""How the time of exact inference grows with the size of one higher-order factor."""

from collections.abc import Iterator
from itertools import product

from harness import Row, run_program

PROGRAMS = ["bench_higher_order"]
PEERS: list[str] = []

VARIABLES = (10**4, 10**5, 10**6)
SIZES = {
    "range": VARIABLES,
    "table": VARIABLES,
    "parity": VARIABLES,
    "convexity": VARIABLES,
    "dictionary": (10**3, 10**4, 10**5),
}


def run() -> Iterator[Row]:
    for (factor, sizes), task in product(SIZES.items(), ("map", "min_marginals", "marginals")):
        previous = None
        for size in sizes:
            ours = run_program(PROGRAMS[0], factor, size, task)
            note = f"{ours.seconds / previous.seconds:.1f} times the previous size" if previous else ""
            yield Row(f"{factor} {size} {task}", "", ours, None, ours.values["exact"], note=note)
            previous = ours
