"""Every solver, reader and command on a tiny, a typical and a tenfold input, and with AVX2 only.

Times are CPU seconds on one thread.
"""

import json
import resource
import subprocess
from collections.abc import Callable, Iterator
from functools import partial

import sweep_inputs as files
from harness import (
    Measurement,
    Row,
    get_program_path,
    get_scratch_path,
    is_selected,
    run_process,
    run_program,
)

PROGRAMS = ["bench_sweep", "factorloom"]
PEERS = ["numpy", "pillow"]

# A job takes a SIMD target and a size.
Job = Callable[[str, int], Measurement]

# The solver, the query, the model, and its tiny and typical size. Options fix the work where they can.
SOLVES = [
    ("matching", "map", "matching", 16, 1_000_000),
    ("matching:iterations=10", "marginals", "matching", 16, 100_000),
    ("tree_bp", "map", "chain", 16, 100_000),
    ("tree_bp", "marginals", "chain", 16, 50_000),
    ("graph_cut", "map", "binary", 16, 250_000),
    ("junction_tree", "map", "band", 16, 3000),
    ("junction_tree", "marginals", "band", 16, 2000),
    ("junction_tree", "marginals", "wheel", 16, 5000),
    ("brute_force", "map", "few", 100, 100_000),
    ("conditioning:entries=100000", "marginals", "band", 16, 1000),
    ("ishikawa", "map", "convex", 16, 5000),
    ("total_variation", "map", "binary", 16, 100_000),
    ("multicut", "map", "clusters", 16, 400),
    ("qpbo:max_iterations=2", "map", "sparse", 16, 5000),
    ("trws:iterations=10", "map", "grid", 16, 50_000),
    ("trws:iterations=10", "map", "sparse", 16, 10_000),
    ("trws:iterations=10", "map", "table", 16, 10_000),
    ("trws:iterations=10", "map", "lambda", 16, 10_000),
    ("expansion:max_cycles=1", "map", "grid", 16, 20_000),
    ("swap:max_cycles=1", "map", "grid", 16, 20_000),
    ("dual_decomposition:iterations=10", "map", "count", 16, 10_000),
    ("dual_decomposition:iterations=10", "map", "triples", 16, 1000),
    ("mini_bucket", "marginals", "band", 16, 500),
    ("loopy_bp:iterations=10", "marginals", "binary", 16, 250_000),
    ("loopy_bp:iterations=10", "marginals", "table", 16, 10_000),
    ("loopy_bp:iterations=10", "marginals", "lambda", 16, 10_000),
    ("loopy_bp:iterations=10", "map", "grid", 16, 10_000),
    ("loopy_bp:iterations=10", "marginals", "wheel", 16, 5000),
    ("mean_field:iterations=5", "marginals", "dense", 16, 50_000),
    ("mean_field:iterations=5", "marginals", "grid", 16, 10_000),
    ("mean_field:iterations=5", "marginals", "count", 16, 1000),
    ("gibbs:iterations=10,burn_in=0", "marginals", "table", 16, 10_000),
    ("icm:iterations=3", "map", "table", 16, 30_000),
    ("icm:iterations=3", "map", "lambda", 16, 30_000),
    ("branch_and_bound", "map", "band", 16, 500),
    ("tree_reweighted:iterations=5", "marginals", "binary", 16, 10_000),
    ("auto", "map", "band", 16, 1000),
    ("auto", "map", "binary", 16, 250_000),
    ("auto", "map", "code", 16, 1000),
]
REPEATED_SOLVES = [
    ("tree_bp", "marginals", "chain", 16, 50_000),
    ("junction_tree", "marginals", "band", 16, 2000),
    ("graph_cut", "map", "binary", 16, 250_000),
    ("trws:iterations=10", "map", "grid", 16, 50_000),
    ("loopy_bp:iterations=10", "marginals", "table", 16, 10_000),
]
CHECKS = [
    ("junction_tree", "marginals", "code", 16, 8000),
    ("junction_tree", "marginals", "sparse", 16, 10_000),
    ("junction_tree", "marginals", "table", 16, 5000),
]
BUILDS = {"sparse": 30_000, "table": 500_000, "network": 20_000}
FORMATS = ["json", "uai", "LG", "bif", "bifxml", "net", "fg", "wcsp", "h5"]


def get_output_option(name: str) -> list[object]:
    return ["-o", get_scratch_path(name)]


# The tiny and the typical size, and the arguments for a size.
COMMANDS: dict[str, tuple[int, int, Callable[[int], list[object]]]] = {
    "solve": (16, 2000, lambda n: [files.write_model("band", "uai.gz", n), "--json"]),
    "solve --query marginals --solver loopy_bp:iterations=10": (
        16, 3000, lambda n: [files.write_model("network", "bif", n), "--evidence", files.write_evidence(n)]),
    "explain": (16, 3000, lambda n: [files.write_model("network", "bif", n)]),
    "compare --solver junction_tree --solver icm": (
        16, 2000, lambda n: [files.write_model("band", "uai.gz", n), *get_output_option("plot.svg")]),
    "convert": (
        16, 3000, lambda n: [files.write_model("network", "bif", n), get_scratch_path("converted.json")]),
    "match": (16, 250_000, lambda n: [files.write_costs("csv", n)]),
    "match --maximize": (16, 1_000_000, lambda n: [files.write_costs("npy", n)]),
    "grid --pairwise potts --weight 1": (
        256, 10_000, lambda n: [files.write_unaries(n), *get_output_option("labels.npy")]),
    "densecrf": (
        256, 100_000, lambda n: [files.write_photograph(n), "--unary", files.write_unaries(n),
        *get_output_option("labels.png")]),
    "stereo --disparities 12": (
        256, 20_000, lambda n: [files.write_photograph(n), files.write_right_view(n),
        *get_output_option("disparity.png")]),
    "segment": (256, 50_000, lambda n: [files.write_photograph(n), files.write_scribbles(n),
        *get_output_option("mask.png")]),
    "denoise": (256, 5000, lambda n: [files.write_gray_photograph(n), *get_output_option("clean.png")]),
    "parts learn": (20, 3000, lambda n: [files.write_people(n, False), *get_output_option("learned.json")]),
    "parts match": (256, 100_000, lambda n: [files.write_structure(), files.write_score_maps(n)]),
    "parts discover --parts 3": (
        4, 5, lambda n: [*(files.write_photograph(5000, seed=i) for i in range(n)),
        *get_output_option("found.json")]),
    "pose detect --model pictorial": (4096, 30_000, lambda n: [files.write_photograph(n, "jpg")]),
    "pose detect --model poselet": (4096, 30_000, lambda n: [files.write_photograph(n, "jpg")]),
    "pose detect --model fields-of-parts": (4096, 30_000, lambda n: [files.write_photograph(n, "jpg")]),
    "pose evaluate": (1, 3, lambda n: [files.write_people(n)]),
    "pose train --options passes=1,types=2": (
        4, 6, lambda n: [files.write_people(n), *get_output_option("trained.weights")]),
}  # fmt: skip


def run_sweep_job(job: str, kind: str, rest: list[object], simd: str, size: int) -> Measurement:
    return run_program("bench_sweep", simd, job, kind, size, *rest)


def time_reader(extension: str, simd: str, size: int) -> Measurement:
    kind = "costs" if extension == "wcsp" else "network"
    return run_sweep_job("read", kind, [files.write_model(kind, extension, size)], simd, size)


def time_command(name: str, arguments: Callable[[int], list[object]], simd: str, size: int) -> Measurement:
    """Only the copy of the program inside bench_sweep can be restricted to AVX2."""
    host = ["factorloom"] if simd == "best" else ["bench_sweep", simd, "factorloom"]
    command = [get_program_path(host[0]), *host[1:], *name.split(), *arguments(size)]
    times: list[float] = []
    while len(times) < 3 and sum(times) < 0.2:
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        _, mb = run_process(command)
        times.append(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before)
    return Measurement(min(times), mb, {"answered": True})


def list_jobs() -> Iterator[tuple[str, Job, int, int]]:
    for job, specifications in (("solve", SOLVES), ("again", REPEATED_SOLVES), ("check", CHECKS)):
        for solver, task, kind, tiny, typical in specifications:
            name = f"{solver.split(':')[0]} {task} {kind}{'' if job == 'solve' else ', ' + job}"
            yield name, partial(run_sweep_job, job, kind, [solver, task]), tiny, typical
    for kind, typical in BUILDS.items():
        yield f"build {kind}", partial(run_sweep_job, "build", kind, []), 16, typical
    for extension in FORMATS:
        yield f"read .{extension}", partial(time_reader, extension), 16, 3000
    for name, (tiny, typical, arguments) in COMMANDS.items():
        yield f"factorloom {name}", partial(time_command, name, arguments), tiny, typical


def sweep_sizes(name: str, job: Job, tiny_size: int, size: int) -> Row:
    try:
        runs = [job("best", tiny_size), job("best", size), job("avx2", size), job("best", 10 * size)]
    except subprocess.CalledProcessError as error:
        return Row(name, "", Measurement(0, 0), None, False, note=f"exit status {error.returncode}")
    tiny, typical, avx2, large = runs
    growth = large.seconds / typical.seconds
    note = f"size {size}; tiny {1e3 * tiny.seconds:.3g} ms; tenfold {growth:.1f}x, {large.mb:.0f} MB"
    return Row(name, "AVX2", typical, avx2, all(run.values["answered"] for run in runs), note=note)


def run() -> Iterator[Row]:
    registered = json.loads(run_process([get_program_path("factorloom"), "solvers", "--json"])[0])
    for name in {entry["name"] for entry in registered} - {solver.split(":")[0] for solver, *_ in SOLVES}:
        yield Row(name, "", Measurement(0, 0), None, False, note="the sweep has no job for this solver")
    for name, *job in list_jobs():
        if is_selected(name):
            yield sweep_sizes(name, *job)
