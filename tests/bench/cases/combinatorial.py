"""The time to prove the optimum of random combinatorial problems, as entire processes."""

import random
from collections.abc import Iterator

import combinatorial_problems as problems
from harness import HELD_OUT_SEED, Row, is_selected
from toulbar2_comparison import compare_with_toulbar2

PROGRAMS = ["factorloom"]
PEERS = ["pytoulbar2"]
DEBIAN_PEERS = ["toulbar2"]


def run(seed: int = 1) -> Iterator[Row]:
    rng = random.Random(seed)
    for path in (
        problems.write_sat(rng, 55, 500, 3),
        problems.write_sat(rng, 75, 550, 2),
        problems.write_sat(rng, 200, 860, 3, hard=True),
        problems.write_clique(rng, 130, 1700),
        problems.write_max_cut(rng, 50, 320),
        problems.write_csp(rng, 40, 11, 300, 0.27, hard=True),
        problems.write_csp(rng, 28, 5, 180, 0.4, hard=False),
        problems.write_coloring(rng, 36, 3, 160),
        problems.write_warehouses(rng, 40, 80),
    ):
        if is_selected(path.stem):
            yield compare_with_toulbar2(path.stem, path)


def run_held_out() -> Iterator[Row]:
    return run(HELD_OUT_SEED)
