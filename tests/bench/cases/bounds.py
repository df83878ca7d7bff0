"""Marginals of the UAI models in 64 MB, beside loopy BP's.

Where `auto` selects `conditioning`, the case also runs its fallback, `mini_bucket`.
"""

import csv
import gzip
import statistics
from collections.abc import Iterator
from pathlib import Path

from harness import Measurement, Row, get_data_path, run_program

PROGRAMS = ["factorloom"]
PEERS: list[str] = []
# The reference marginals have 12 digits.
ROUNDING = 1e-10


def read_marginals(path: Path) -> list[list[float]]:
    text = gzip.decompress(path.read_bytes()).decode() if path.suffix == ".gz" else path.read_text()
    tokens = iter(text.split()[2:])
    return [[float(next(tokens)) for _ in range(int(count))] for count in tokens]


def solve_marginals(row: dict[str, str], solver: str) -> Measurement:
    evidence = (
        [] if row["evidence_file"] == "NA" else ["--evidence", get_data_path("uai") / row["evidence_file"]]
    )
    options = ["--query", "marginals", "--solver", solver, "--memory-limit", "64M", "--threads", 1, "--json"]
    return run_program("factorloom", "solve", get_data_path("uai") / row["file"], *evidence, *options)


def compute_mean_error(run: Measurement, expected: list[list[float]]) -> float:
    """The mean over the variables of the total variation distance."""
    pairs = zip(run.values["marginals"], expected, strict=True)
    return statistics.fmean(sum(abs(a - b) for a, b in zip(p, q, strict=True)) / 2 for p, q in pairs)


def check_result(
    row: dict[str, str], ours: Measurement, loopy: Measurement, expected: list[list[float]]
) -> Row:
    log_z = float(row["ln_z"])
    lower_offset, upper_offset = ours.values["log_z_lower"] - log_z, ours.values["log_z_upper"] - log_z
    error, loopy_error = compute_mean_error(ours, expected), compute_mean_error(loopy, expected)
    tolerance = 1e-9 * max(1, abs(log_z))
    is_correct = (
        lower_offset <= tolerance and upper_offset >= -tolerance and error <= max(ROUNDING, loopy_error / 2)
    )
    solver = ours.values["solver"]
    note = (
        f"{solver}: error {error:.2g} against {loopy_error:.2g}, ln Z {lower_offset:+.2g} {upper_offset:+.2g}"
    )
    return Row(row["name"], "", ours, None, is_correct, note=note)


def run() -> Iterator[Row]:
    with get_data_path("uai/reference.tsv").open() as table:
        rows = list(csv.DictReader(table, delimiter="\t"))
    for row in rows:
        for path in get_data_path("uai/computed").glob(f"{row['name']}.MAR*"):
            expected, loopy, ours = (
                read_marginals(path),
                solve_marginals(row, "loopy_bp"),
                solve_marginals(row, "auto"),
            )
            yield check_result(row, ours, loopy, expected)
            if ours.values["solver"] == "conditioning":
                yield check_result(row, solve_marginals(row, "mini_bucket"), loopy, expected)
