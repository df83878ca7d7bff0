"""All posteriors of Bayesian networks under evidence, against pyAgrum's LazyPropagation."""

import gzip
import itertools
import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from harness import (
    HELD_OUT_SEED,
    Row,
    get_data_path,
    get_scratch_path,
    is_selected,
    run_alternately,
    run_peer_script,
    run_program,
)

PROGRAMS = ["bench_posteriors"]
PEERS = ["numpy", "pyagrum"]

TIMEOUT_SECONDS = 60
# The variable count, the maximum state count, and the number of predecessors from which parents are drawn.
RANDOM_NETWORKS = [(20, 3, 20), (60, 4, 15), (200, 2, 20), (200, 5, 8), (1000, 3, 10), (120, 3, 25)]


def compare_with_pyagrum(name: str, network: Path, evidence: Path) -> Row:
    run_ours = partial(run_program, PROGRAMS[0], network, 1, evidence)
    run_peer = partial(
        run_peer_script, "pyagrum_posteriors.py", network, evidence, timeout_seconds=TIMEOUT_SECONDS
    )
    try:
        ours, theirs = run_alternately(run_ours, run_peer, repeats=2)
    except subprocess.CalledProcessError:
        ours = run_ours()
        return Row(name, "pyAgrum", ours, None, ours.values["status"] == "exact", note="pyAgrum fails")
    agree = theirs.timed_out or np.allclose(
        ours.values["marginals"], theirs.values["marginals"], rtol=0, atol=1e-6
    )
    return Row(name, "pyAgrum", ours, theirs, agree and ours.values["status"] == "exact")


def write_random_network(variable_count: int, max_state_count: int, window: int) -> tuple[Path, Path]:
    """Returns the BIF and evidence files. Variables have up to three parents, and a tenth are observed."""
    rng = np.random.default_rng([HELD_OUT_SEED, variable_count, max_state_count])
    states = [
        [f"s{i}" for i in range(count)] for count in rng.integers(2, max_state_count + 1, variable_count)
    ]
    lines = ["network random {\n}"]
    for v, names in enumerate(states):
        lines.append(f"variable x{v} {{\n  type discrete [ {len(names)} ] {{ {', '.join(names)} }};\n}}")
    for v, names in enumerate(states):
        parents = rng.permutation(np.arange(max(0, v - window), v))[: rng.integers(1, 4)]
        lines.append(f"probability ( x{v}{' | ' if v else ''}{', '.join(f'x{p}' for p in parents)} ) {{")
        for row in itertools.product(*(states[p] for p in parents)):
            counts = 1 + rng.multinomial(1024 - len(names), rng.dirichlet(np.ones(len(names))))
            lines.append(
                f"  {'(' + ', '.join(row) + ')' if v else 'table'} {', '.join(map(str, counts / 1024))};"
            )
        lines.append("}")
    network, evidence = get_scratch_path("random.bif"), get_scratch_path("random.tsv")
    network.write_text("\n".join(lines) + "\n")
    observations = "".join(f"x{v}\ts0\t0\n" for v in range(9, variable_count, 10))
    evidence.write_text(f"variable\tstate\tstate_index\n{observations}")
    return network, evidence


def run() -> Iterator[Row]:
    for path in sorted([*get_data_path("bn").glob("*.bif"), *get_data_path("bn").glob("*.bif.gz")]):
        if is_selected(name := path.name.removesuffix(".gz")):
            network = get_scratch_path(name)
            network.write_bytes(
                gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
            )
            yield compare_with_pyagrum(name, network, get_data_path(f"bn/evidence/{name}.tsv"))


def run_held_out() -> Iterator[Row]:
    for variable_count, max_state_count, window in RANDOM_NETWORKS:
        if is_selected(name := f"random, {variable_count} variables of up to {max_state_count} states"):
            yield compare_with_pyagrum(name, *write_random_network(variable_count, max_state_count, window))
