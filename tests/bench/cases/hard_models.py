"""The time to prove the optimum of each UAI and WCSP model whose optimum is known, as entire processes."""

from collections.abc import Iterator

from harness import Row
from toulbar2_comparison import compare_files, read_reference

PROGRAMS = ["factorloom"]
PEERS = ["pytoulbar2"]
DEBIAN_PEERS = ["toulbar2"]


def run() -> Iterator[Row]:
    yield from compare_files("uai", [row for row in read_reference("uai") if row["map_proven"] == "yes"])
    yield from compare_files("bn", [row for row in read_reference("bn") if ".wcsp" in row["file"]])


def run_held_out() -> Iterator[Row]:
    return compare_files("hard/map", [row for row in read_reference("hard/map") if row["proven"] == "yes"])
