"""Loopy belief propagation on random Ising grids, against PGMax.

Our time includes building the model and converging to 1e-9. PGMax's excludes building and compiling, and
covers the iterations that its float32 messages need to converge to 1e-5.
"""

from collections.abc import Iterator
from functools import partial
from math import isclose

from harness import Row, is_selected, run_alternately, run_peer_script, run_program

PROGRAMS = ["bench_ising"]
PEERS = ["numpy", "pgmax"]
BETHE_LOG_Z = {100: 8142.34095517}  # from libDAI


def run(sides: tuple[int, ...] = (100, 1000)) -> Iterator[Row]:
    for side in sides:
        if not is_selected(name := f"Ising {side}x{side}"):
            continue
        ours, theirs = run_alternately(
            partial(run_program, PROGRAMS[0], side, 1),
            partial(run_peer_script, "pgmax_ising.py", side),
            repeats=1,
        )
        agree = all(isclose(ours.values[key], theirs.values[key], abs_tol=1e-5) for key in ("first", "mean"))
        agree &= isclose(ours.values["log_z"], BETHE_LOG_Z.get(side, ours.values["log_z"]), abs_tol=1e-7)
        note = f"PGMax: {theirs.values['iterations']} iterations, {theirs.values['set_up']:.1f} s of setup"
        yield Row(name, "PGMax", ours, theirs, agree, note=note)


def run_held_out() -> Iterator[Row]:
    """Another side length gives every site other parameters."""
    return run((57, 211, 350))
