"""The multicut search against the optimum of an integer program, and alone on larger graphs."""

import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from harness import Row, get_data_path, get_program_path, get_scratch_path, run_peer_script, run_program

PROGRAMS = ["factorloom"]
PEERS = ["numpy", "scipy"]


def write_noisy_regions(side: int, seed: int) -> Path:
    """A triangulated grid in square regions, whose edges have the weight 1 or -1 plus unit noise."""
    site = np.arange(side * side).reshape(side, side)
    steps = ((site[:-1], site[1:]), (site[:, :-1], site[:, 1:]), (site[:-1, :-1], site[1:, 1:]))
    pairs = np.concatenate([np.stack([a.ravel(), b.ravel()], axis=1) for a, b in steps])
    region = pairs // side // 6 * side + pairs % side // 6
    weights = np.where(region[:, 0] == region[:, 1], 1, -1) + np.random.default_rng(seed).normal(
        size=len(pairs)
    )
    model = {
        "format": "factorloom",
        "version": 1,
        "variables": [{"count": site.size, "labels": site.size}],
        "factors": [{"type": "potts", "scopes": pairs.tolist(), "weights": weights.tolist()}],
    }
    path = get_scratch_path("regions.json")
    path.write_text(json.dumps(model))
    return path


def compare_with_highs(name: str, path: Path, with_peer: bool = True) -> Row:
    ours = run_program("factorloom", "solve", path, "--solver", "multicut", "--json")
    theirs = run_peer_script("highs_multicut.py", path) if with_peer else None
    energy, bound = ours.values["energy"], ours.values["lower_bound"]
    note = f"energy {energy:.8g}, bound {bound:.8g}"
    if theirs is None:
        return Row(name, "", ours, None, bound <= energy, note=note)
    optimum = theirs.values["energy"]
    return Row(name, "HiGHS", ours, theirs, energy - optimum < 1e-6, note=f"{note}, optimum {optimum:.8g}")


def run() -> Iterator[Row]:
    for seed, side in enumerate((20, 30, 40, 100, 316)):
        yield compare_with_highs(f"{side * side} nodes", write_noisy_regions(side, seed), side <= 40)
    converted = get_scratch_path("3096.json")
    subprocess.run(
        [get_program_path("factorloom"), "convert", get_data_path("bn/3096.bmp.h5"), converted],
        stdout=sys.stderr,
        check=True,
    )
    yield compare_with_highs("3096.bmp.h5", converted)
