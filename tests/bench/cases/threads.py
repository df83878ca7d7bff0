"""Loopy BP and the junction tree on two threads, against themselves on one."""

from collections.abc import Iterator
from functools import partial

from harness import Row, get_data_path, run_alternately, run_program

PROGRAMS = ["bench_ising", "bench_posteriors"]
PEERS: list[str] = []


def compare_thread_counts(name: str, key: str, program: str, first: object, *rest: object) -> Row:
    two, one = run_alternately(
        *(partial(run_program, program, first, n, *rest, threads=n) for n in (2, 1)), repeats=5
    )
    return Row(name, "one thread", two, one, one.values[key] == two.values[key], threads=2)


def run() -> Iterator[Row]:
    yield compare_thread_counts("Ising 1000x1000", "log_z", "bench_ising", 1000)
    for name in ("link", "munin1"):
        files = (get_data_path(f"bn/{name}.bif.gz"), get_data_path(f"bn/evidence/{name}.bif.tsv"))
        yield compare_thread_counts(name, "marginals", "bench_posteriors", *files)
    for name in ("Grids_15", "pedigree9"):
        yield compare_thread_counts(
            name, "marginals", "bench_posteriors", next(get_data_path("uai").glob(f"**/{name}.uai*"))
        )
