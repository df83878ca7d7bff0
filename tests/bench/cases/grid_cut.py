"""graph_cut on images and volumes, against the Boykov-Kolmogorov library, with integer and real costs."""

from collections.abc import Iterable, Iterator

import cut_problems
from harness import Row, is_selected
from vision_problems import BinaryGrid, generate_binary_grids, generate_held_out_binary_grids

PROGRAMS = cut_problems.PROGRAMS
PEERS = ["numpy", "pillow"]
DEBIAN_PEERS = ["libmaxflow-dev"]


def compare_grids(grids: Iterable[BinaryGrid]) -> Iterator[Row]:
    for grid in grids:
        if is_selected(grid.name):
            row = cut_problems.compare_cuts(
                grid.name, "libmaxflow", unaries=grid.unaries, weights=grid.weights
            )
            row.agree &= grid.minimum in (None, row.ours.values["energy"])
            yield row
        if is_selected(name := f"{grid.name}, real costs"):
            yield cut_problems.compare_cuts(
                name, "libmaxflow double", unaries=grid.unaries / 3, weights=grid.weights / 3
            )


def run() -> Iterator[Row]:
    return compare_grids(generate_binary_grids())


def run_held_out() -> Iterator[Row]:
    return compare_grids(generate_held_out_binary_grids())
