"""The `densecrf` command against DenseCRF: setup and ten iterations."""

from collections.abc import Iterable, Iterator
from functools import partial

import dense_problems as problems
from harness import Row, is_selected, run_alternately

PROGRAMS = ["factorloom"]
PEERS = ["numpy", "pillow", "pydensecrf2"]


def compare_problems(inputs: Iterable[problems.Problem]) -> Iterator[Row]:
    for problem in inputs:
        if not is_selected(name := f"{problem.name}, {problem.label_count} labels"):
            continue
        problem.save()
        one_thread, two_threads, theirs = run_alternately(
            problems.run_command, partial(problems.run_command, threads=2), problems.run_densecrf
        )
        agreement = problems.compute_label_agreement()
        speedup = one_thread.seconds / two_threads.seconds
        metrics = {"Same labels": f"{agreement:.2%}", "Two threads": f"{speedup:.2f}x"}
        yield Row(name, "DenseCRF", one_thread, theirs, agreement >= 0.99, metrics=metrics)


def run() -> Iterator[Row]:
    annotated, retina = problems.load_annotated, problems.load_retina
    return compare_problems(
        (annotated(1), annotated(2), retina(), retina(2), annotated(1, 150), problems.load_brain())
    )


def run_held_out() -> Iterator[Row]:
    return compare_problems(problems.generate_held_out_problems())
