"""Every solver on large models, under a time limit and the minimum memory limit that it accepts.

The time shown is the longest of any solver. Runs that exceed a limit are listed.
"""

from collections.abc import Iterator

from harness import Row, is_selected, run_program

PROGRAMS = ["bench_limits"]
PEERS: list[str] = []
MODELS = {
    "grid": 1000**2, "convex": 400**2, "binary": 1500**2, "chain": 1_000_000, "strip": 3400,
    "lattice": 100**2, "sparse": 200_000, "band": 100_000, "triples": 50_000, "labels": 200, "clique": 28,
    "matching": 3000**2, "count": 700**2, "dense": 500**2,
}  # fmt: skip
TIME_LIMIT_SECONDS = 0.5


def run() -> Iterator[Row]:
    for model, size in MODELS.items():
        if not is_selected(model):
            continue
        ours = run_program(PROGRAMS[0], model, size, TIME_LIMIT_SECONDS, 1)
        note = (
            "{runs} runs, {time_violations} over the time limit, {memory_violations} over the memory limit; "
            "at most {memory_fraction:.0%} of the memory"
        ).format(**ours.values)
        agree = ours.values["time_violations"] + ours.values["memory_violations"] == 0
        yield Row(f"{model}, {TIME_LIMIT_SECONDS} s", "", ours, None, agree, note=note)
