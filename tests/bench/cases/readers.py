"""Each model reader on a random network and on a tenfold one, with pyAgrum where it reads the format."""

from collections.abc import Iterator
from functools import partial

from harness import Row, get_scratch_path, run_alternately, run_peer_script, run_program

PROGRAMS = ["bench_readers"]
PEERS = ["pyagrum"]


def run() -> Iterator[Row]:
    for extension in ("json", "uai", "LG", "bif", "bifxml", "net", "fg", "wcsp", "h5"):
        for size in (5000, 50000):
            path = get_scratch_path(f"model.{extension}")
            write_run = run_program(PROGRAMS[0], "write", path, size)
            runners = [partial(run_program, PROGRAMS[0], "read", path)]
            if extension in ("bif", "bifxml", "net") and size == 5000:
                runners.append(partial(run_peer_script, "pyagrum_load.py", path))
            ours, *theirs = run_alternately(*runners)
            agree = all(run.values["variables"] == size for run in (ours, *theirs))
            note = f"{path.stat().st_size / 1e6:.1f} MB, written in {write_run.seconds:.3g} s"
            peer = theirs[0] if theirs else None
            yield Row(
                f".{extension}, {size} variables", "pyAgrum" if peer else "", ours, peer, agree, note=note
            )
