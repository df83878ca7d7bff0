"""Photographs segmented under a binding range for the foreground. The gap must be under 1%."""

from collections.abc import Iterator
from itertools import product

from constrained_problems import write_segmentation
from harness import Row, run_program

PROGRAMS = ["bench_dual_decomposition"]
PEERS = ["numpy", "pillow", "scipy"]
RANGES = ((0.05, 0.12), (0.24, 0.25), (0.3, 0.7), (0.4, 0.7), (0.6, 0.7))


def run() -> Iterator[Row]:
    for (low, high), image in product(RANGES, ("flower", "llama", "banana1")):
        ours = run_program(PROGRAMS[0], write_segmentation(image, low, high), "dual_decomposition")
        gap = ours.values["energy"] / ours.values["bound"] - 1
        note = f"gap {gap:.3%}"
        yield Row(f"{image} {low:.0%} to {high:.0%}", "", ours, None, gap < 0.01, note=note)
