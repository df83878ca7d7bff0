"""The time until the bound is within 0.01% of the linear relaxation's, against AD3 at its best penalty."""

import os
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import constrained_problems as problems
from harness import (
    HELD_OUT_SEED,
    Row,
    get_scratch_path,
    is_selected,
    run_alternately,
    run_peer_script,
    run_program,
)

PROGRAMS = ["bench_dual_decomposition"]
PEERS = ["cython", "numpy", "pillow", "scipy", "setuptools", "wheel"]

PRECISION = 1e-4
PENALTIES = (1.0, 3.0, 0.3, 0.1, 10.0)
TIMEOUT_SECONDS = 10.0


def install_ad3() -> None:
    """Regenerates the package's Cython output, which is too old for this Python."""
    directory = get_scratch_path("ad3")
    directory.mkdir()
    environment = os.environ | {
        "CFLAGS": "-O3 -march=native -DNDEBUG",
        "CXXFLAGS": "-O3 -march=native -DNDEBUG",
    }
    run_command = partial(subprocess.run, cwd=directory, env=environment, stdout=sys.stderr, check=True)
    pip, isolation_options = [sys.executable, "-m", "pip", "-q"], ["--no-deps", "--no-build-isolation"]
    run_command([*pip, "download", *isolation_options, "ad3==2.2.1"])
    run_command(["tar", "xf", "ad3-2.2.1.tar.gz", "--strip-components=1"])
    run_command(
        [
            sys.executable,
            "-m",
            "cython",
            "-2",
            "--cplus",
            "-I",
            "python",
            *map(str, directory.glob("python/ad3/*.pyx")),
        ]
    )
    run_command([*pip, "install", *isolation_options, "."])


def compare_with_ad3(name: str, directory: Path) -> Row:
    relaxation = run_program(
        PROGRAMS[0], directory, "dual_decomposition:tolerance=1e-6,branch_above=inf"
    ).values["bound"]
    tolerance = PRECISION * abs(relaxation)
    target = relaxation - tolerance
    ad3 = partial(run_peer_script, "ad3_bound.py", directory, target)
    penalty, timeout_seconds = PENALTIES[0], TIMEOUT_SECONDS
    for candidate in PENALTIES:
        trial = ad3(candidate, timeout_seconds)
        if trial.values["bound"] >= target and trial.seconds < timeout_seconds:
            penalty, timeout_seconds = candidate, trial.seconds
    ours, theirs = run_alternately(
        partial(run_program, PROGRAMS[0], directory, "dual_decomposition", target),
        partial(ad3, penalty, TIMEOUT_SECONDS),
    )
    theirs.timed_out = theirs.values["bound"] < target
    shortfall = (relaxation - theirs.values["bound"]) / abs(relaxation)
    full_solve = run_program(PROGRAMS[0], directory, "dual_decomposition")
    gap = (full_solve.values["energy"] - full_solve.values["bound"]) / abs(relaxation)
    note = f"AD3 eta={penalty}, {theirs.values['iterations']} iterations, {shortfall:.4%} short; "
    note += f"our entire solve {full_solve.seconds:.3g} s, gap {gap:.3%}"
    return Row(
        name, "AD3 2.2.1", ours, theirs, ours.values["bound"] >= target and shortfall >= -PRECISION, note=note
    )


INPUTS = {
    "count, 100x100 binary": partial(problems.write_counted_grid, 100, 2),
    "count, 200x200 binary": partial(problems.write_counted_grid, 200, 2),
    "count, 100x100 frustrated": partial(problems.write_counted_grid, 100, 2, frustrated=True),
    "count, 60x60, 4 labels": partial(problems.write_counted_grid, 60, 4),
    "30 points, noise 0.05": partial(problems.write_correspondence, 30, 0.05),
    "60 points, noise 0.1": partial(problems.write_correspondence, 60, 0.1),
    "20 points, noise 0.2": partial(problems.write_correspondence, 20, 0.2),
}


def run(seed: int = 0) -> Iterator[Row]:
    if find_spec("ad3") is None:
        install_ad3()
    for name, write in INPUTS.items():
        if is_selected(name):
            yield compare_with_ad3(name, write(seed=seed))


def run_held_out() -> Iterator[Row]:
    return run(HELD_OUT_SEED)
