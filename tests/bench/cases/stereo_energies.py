"""`auto` on stereo energies, without a limit and with a tenth of the time that GCO's expansion needs."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from harness import Row, get_scratch_path, is_selected, run_alternately, run_peer_script, run_program
from vision_problems import (
    STEREO_ENERGIES,
    Integers,
    compute_stereo_unaries,
    generate_held_out_stereo_unaries,
)

PROGRAMS = ["factorloom"]
PEERS = ["numpy", "pillow", "gco-wrapper"]

# The disparity count, and the weight and truncation of the linear cost between neighbors.
HELD_OUT_ENERGIES = [(12, 25, 1), (16, 15, 3), (24, 20, 2), (40, 10, 4)]


def compare_with_gco(name: str, unaries: Integers, weight: int, truncation: int) -> Row:
    path = get_scratch_path("unary.npy")
    np.save(path, unaries.astype(np.float32))
    energy = ("--pairwise", "linear", "--weight", weight, "--truncate", truncation)
    options = ("--threads", 1, "--json", "-o", get_scratch_path("labels.npy"))
    run_grid = partial(run_program, "factorloom", "grid", path, *energy, *options)
    ours, theirs = run_alternately(
        run_grid, partial(run_peer_script, "gco_expansion.py", path, weight, truncation)
    )
    limited = run_grid("--time-limit", theirs.seconds / 10)
    excess, limited_excess = (run.values["energy"] / theirs.values["energy"] - 1 for run in (ours, limited))
    metrics = {"Relative energy": f"{excess:+.3%}", "In a tenth of GCO's time": f"{limited_excess:+.3%}"}
    return Row(name, "GCO", ours, theirs, excess <= 0 and limited_excess <= 1e-3, metrics=metrics)


def run() -> Iterator[Row]:
    for scene, weight, truncation in STEREO_ENERGIES:
        if is_selected(name := f"{scene}, truncated at {truncation}"):
            yield compare_with_gco(name, compute_stereo_unaries(scene), weight, truncation)


def run_held_out() -> Iterator[Row]:
    for disparity_count, weight, truncation in HELD_OUT_ENERGIES:
        if is_selected(name := f"synthetic pair, {disparity_count} disparities, truncated at {truncation}"):
            yield compare_with_gco(
                name, generate_held_out_stereo_unaries(disparity_count), weight, truncation
            )
