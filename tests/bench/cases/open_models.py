"""The energy reached within the time limit on the models that have no published proof."""

from collections.abc import Iterator

from harness import Row
from toulbar2_comparison import compare_files, read_reference

PROGRAMS = ["factorloom"]
PEERS = ["pytoulbar2"]
DEBIAN_PEERS = ["toulbar2"]


def run() -> Iterator[Row]:
    return compare_files("uai", [row for row in read_reference("uai") if row["map_proven"] == "no"])


def run_held_out() -> Iterator[Row]:
    return compare_files("hard/map", [row for row in read_reference("hard/map") if row["proven"] == "no"])
