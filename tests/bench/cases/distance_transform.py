"""The 2-D quadratic distance transform against a scalar lower envelope."""

from collections.abc import Iterator
from functools import partial
from itertools import product
from math import isclose

from harness import Row, run_alternately, run_program

PROGRAMS = ["bench_distance_transform"]
PEERS: list[str] = []

SIZES = [(480, 640), (64, 64)]
TYPICAL_INPUTS = [("noise", weight) for weight in (0.1, 0.01, 0.001)]
ADVERSARIAL_INPUTS = [
    ("noise", 10),
    ("noise", 1e-6),
    *((costs, 0.01) for costs in ("sparse", "ramp", "bowl", "steep")),
]


def run() -> Iterator[Row]:
    for kinds, suffix in ((TYPICAL_INPUTS, ""), (ADVERSARIAL_INPUTS, ", adversarial")):
        for precision, (height, width), (costs, weight) in product(("float", "double"), SIZES, kinds):
            arguments = (precision, height, width, weight, costs)
            ours, theirs = run_alternately(
                *(
                    partial(run_program, PROGRAMS[0], implementation, *arguments)
                    for implementation in ("ours", "scalar")
                ),
                repeats=2,
            )
            agree = isclose(ours.values["mean"], theirs.values["mean"], rel_tol=1e-3, abs_tol=1e-3)
            name = f"{width}x{height} {costs} w={weight} {precision}"
            yield Row(name, f"envelope {precision}{suffix}", ours, theirs, agree)
