"""Times one binary Potts model with graph_cut and with Boykov and Kolmogorov's library."""

from functools import partial
from math import isclose
from typing import Any

import numpy as np
from harness import Row, get_scratch_path, run_alternately, run_program
from numpy.typing import NDArray

PROGRAMS = ["bench_graph_cut", "bench_maxflow"]


def compare_cuts(name: str, peer: str, **arrays: NDArray[Any]) -> Row:
    """The arrays are `unaries`, `weights` and, unless the model is a grid, `pairs`."""
    paths = [get_scratch_path(f"{key}.npy") for key in arrays]
    for path, array in zip(paths, arrays.values(), strict=True):
        np.save(path, array.astype(np.float32))
    ours, theirs = run_alternately(*(partial(run_program, program, *paths) for program in PROGRAMS))
    agree = ours.values["exact"] and isclose(ours.values["energy"], theirs.values["energy"], rel_tol=1e-10)
    metrics = {"Second solve": f"{1e3 * ours.values['again']:.3g} ms"}
    return Row(name, peer, ours, theirs, agree, metrics=metrics)
