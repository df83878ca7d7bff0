"""`auto` against the best named solver, and every solver under limits of 0.1 s and 64 MB.

`auto` must reach the best named solver's energy, or its exact marginals, within 1.5 times its CPU time plus
1 ms and twice its peak memory. Named solvers are canceled after TIMEOUT_SECONDS; the time of a canceled
solver is that of its last improvement. Under the limits, every solver must return within 0.15 s and 64 MB.
"""

import json
import sys
from collections.abc import Iterator

from harness import Measurement, Row, get_data_path, get_program_path, is_selected, run_process

PROGRAMS = ["bench_auto_overhead"]
PEERS: list[str] = []

TIMEOUT_SECONDS = 0.25
# Resident memory grows by pages and allocator chunks, so smaller peaks cannot be compared.
MEMORY_RESOLUTION_MB = 0.5
# Kinds of generated_models.hpp: those of the solver table, clustering, 256 labels and a cycle of parts.
SIZES = {
    "chain": (30, 3000, 200_000), "table": (16, 1024, 16_384), "binary": (64, 4096, 262_144),
    "convex": (16, 1024, 16_384), "grid": (16, 1024, 65_536), "parts": (64, 4096, 262_144),
    "dense": (64, 4096, 65_536), "matching": (64, 10_000, 1_000_000), "cardinality": (20, 1000, 100_000),
    "pattern": (10, 300, 10_000), "convexity": (20, 1000, 100_000),
    "clusters": (16, 100, 900), "intensities": (9, 100, 1024), "cycle": (64, 1024, 16_384),
}  # fmt: skip
# The held-out inputs of `hard_models`, in hard/map, are excluded, since `auto` is tuned on this case.
FILES = [
    "bn/asia.bif", "bn/alarm.bif", "bn/pigs.bif", "bn/link.bif.gz", "bn/munin1.bif.gz", "bn/cap131.wcsp",
    "bn/3096.bmp.h5", "uai/Grids_11.uai", "uai/Promedus_11.uai", "uai/Segmentation_11.uai",
    "uai/pedigree1.uai", "uai/pdb2fdn.uai", "uai/ObjectDetection_74.uai", "uai/GeomSurf-7-gm256.uai.gz",
    "uai/map_Grids_19.uai", "hard/marginals/Promedus_17.uai.gz", "hard/marginals/CSP_11.uai.gz",
]  # fmt: skip


def list_inputs() -> Iterator[tuple[str, list[object]]]:
    for kind, sizes in SIZES.items():
        yield from ((f"{kind} {size}", [kind, size]) for size in sizes)
    for file in FILES:
        path = get_data_path(file)
        name = path.name.removesuffix(".gz")
        evidence = [path.parent / f"{name}.evid", path.parent / "evidence" / f"{name}.tsv"]
        yield name, [path, *(candidate for candidate in evidence if candidate.exists())]


def compare_solvers(name: str, task: str, arguments: list[object]) -> Row:
    values = json.loads(run_process([get_program_path(PROGRAMS[0]), task, TIMEOUT_SECONDS, *arguments])[0])
    misses = [f"LIMIT {violation}" for violation in values["violations"]]
    timeouts = f"{values['timeouts']} timeouts"
    if not values["best_solver"]:
        note = "; ".join([*misses, "no named solver has a reference solution", timeouts])
        return Row(name, "", Measurement(0, 0), None, not misses, note=note)
    best = Measurement(values["best_seconds"], values["best_mb"])
    if values["seconds"] is None:
        misses.append(f"NOT REACHED: {values['energy']} against {values['best_energy']}")
    elif values["seconds"] > 1.5 * best.seconds + 1e-3:
        misses.append("TIME")
    if values["mb"] > 2 * max(best.mb, MEMORY_RESOLUTION_MB):
        misses.append(f"MEMORY {values['mb']:.1f} MB against {best.mb:.1f} MB")
    details = "{best_solver} is {best_status}; auto ran {solver} for {total_seconds:.3g} s and is {status}"
    note = "; ".join([*misses, details.format(**values), timeouts])
    ours = Measurement(values["seconds"] or values["total_seconds"], values["mb"])
    return Row(name, "best named solver", ours, best if values["seconds"] else None, not misses, note=note)


def run() -> Iterator[Row]:
    missed = []
    for input_name, arguments in list_inputs():
        for task in ("map", "marginals"):
            if is_selected(name := f"{input_name} {task}"):
                yield (row := compare_solvers(name, task, arguments))
                missed += [] if row.agree else [name]
    print(f"  {len(missed)} rows miss a target: {', '.join(missed)}", file=sys.stderr)
