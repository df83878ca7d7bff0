"""The expansion solver alone on stereo energies, against GCO's, both run to convergence."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from harness import Row, get_scratch_path, run_alternately, run_peer_script, run_program
from vision_problems import STEREO_ENERGIES, compute_stereo_unaries

PROGRAMS = ["factorloom"]
PEERS = ["numpy", "pillow", "gco-wrapper"]


def run() -> Iterator[Row]:
    unary = get_scratch_path("unary.npy")
    for scene, weight, truncation in STEREO_ENERGIES:
        np.save(unary, compute_stereo_unaries(scene).astype(np.float32))
        energy = ("--pairwise", "linear", "--weight", weight, "--truncate", truncation)
        options = ("--solver", "expansion", "--threads", 1, "--json", "-o", get_scratch_path("labels.npy"))
        ours, theirs = run_alternately(
            partial(run_program, "factorloom", "grid", unary, *energy, *options),
            partial(run_peer_script, "gco_expansion.py", unary, weight, truncation),
        )
        excess = ours.values["energy"] / theirs.values["energy"] - 1
        note = f"energy {ours.values['energy']:.0f}, {excess:+.3%}"
        yield Row(f"{scene}, truncated at {truncation}", "GCO", ours, theirs, excess <= 1e-3, note=note)
