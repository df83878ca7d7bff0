"""Times the product beside its peers.

A case is a module of cases/ with `PROGRAMS` (the CMake targets that it runs), `PEERS` (the PyPI packages that
it needs) and a generator `run()` of `harness.Row` for the development inputs. It may also have `DEBIAN_PEERS`
(packages whose versions are recorded) and `run_held_out()`, for inputs on which no solver was tuned.
"""

import argparse
import importlib
import importlib.metadata
import json
import os
import re
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import harness
import report

GENERATORS = {"development": "run", "held-out": "run_held_out"}
SUPPORT_PACKAGES = {"cython", "numpy", "pillow", "setuptools", "wheel"}


def install_and_build(case: ModuleType, build: bool) -> None:
    if case.PEERS:
        subprocess.run(
            [sys.executable, "-m", "pip", "install", "-q", *case.PEERS], stdout=sys.stderr, check=True
        )
    if build:
        command = ["cmake", "--build", harness.ROOT_DIRECTORY / "build", "--target", *case.PROGRAMS]
        subprocess.run(command, stdout=sys.stderr, check=True)


def to_json(row: harness.Row) -> report.Row:
    """A run that timed out has no time, so that no ratio can be formed with it."""
    result: report.Row = {"input": row.input, "peer": row.peer, "threads": row.threads}
    timeouts = []
    for side, run in (("ours", row.ours), ("peer", row.theirs)):
        result[f"{side}_s"] = float(f"{run.seconds:.5g}") if run and not run.timed_out else None
        result[f"{side}_mb"] = round(run.mb, 2) if run else None
        timeouts += [side] if run and run.timed_out else []
    optional = {"timeouts": timeouts, "metrics": row.metrics, "note": row.note}
    return result | {"agree": bool(row.agree)} | {key: value for key, value in optional.items() if value}


def format_row(row: report.Row) -> str:
    line = f"  {row['input']:34} {row['threads']} thr {report.format_run(row, 'ours'):>18}"
    if row["peer"]:
        line += (
            f" | {row['peer']:18} {report.format_run(row, 'peer'):>18} | {report.format_row_ratio(row):>6}"
        )
    details = [*(f"{key}: {value}" for key, value in row.get("metrics", {}).items()), row.get("note", "")]
    return f"{line}{'' if row['agree'] else '  DISAGREE'}  {'; '.join(filter(None, details))}".rstrip()


def collect_rows(generator: Callable[[], Iterator[harness.Row]]) -> list[report.Row] | None:
    """Prints each row and a summary to standard error. Returns None if the data directory is missing."""
    rows = []
    try:
        for row in map(to_json, generator()):
            print(format_row(row), file=sys.stderr)
            rows.append(row)
    except harness.MissingData:
        print("  skipped: FACTORLOOM_DATA is not set", file=sys.stderr)
        return None
    for peer, peer_rows in report.group_by_peer(rows).items():
        summary = ", ".join(
            f"{key.lower()} {value}" for key, value in report.summarize(peer_rows).items() if value
        )
        print(f"  against {peer}: {summary}", file=sys.stderr)
    return rows


def describe_environment(case: ModuleType) -> dict[str, Any]:
    def get_output(*command: str) -> str:
        return subprocess.check_output(command, text=True, cwd=harness.ROOT_DIRECTORY).strip()

    cpu_info = Path("/proc/cpuinfo").read_text()
    cpu = re.search(r"model name\s*: (.*)", cpu_info)
    simd = "AVX-512" if "avx512f" in cpu_info else "AVX2" if "avx2" in cpu_info else "no AVX2"
    cache = (harness.ROOT_DIRECTORY / "build" / "CMakeCache.txt").read_text()
    compiler = re.findall(r"CMAKE_CXX_COMPILER:\w+=(.*)", cache)[0]
    packages = [
        f"{name} {importlib.metadata.version(name)}" for name in case.PEERS if name not in SUPPORT_PACKAGES
    ]
    for name in getattr(case, "DEBIAN_PEERS", []):
        packages.append(f"{name} {get_output('dpkg-query', '-W', '-f=${source:Upstream-Version}', name)}")
    family = "Clang" if "clang" in get_output(compiler, "--version") else "GCC"
    return {
        "revision": f"commit {get_output('git', 'rev-parse', '--short', 'HEAD')}",
        "machine": f"{cpu[1] if cpu else os.uname().machine} ({simd}), {len(os.sched_getaffinity(0))} cores",
        "compiler": f"{family} {get_output(compiler, '-dumpversion')}",
        "peers": packages,
    }


def parse_arguments() -> argparse.Namespace:
    known = sorted(path.stem for path in (harness.BENCH_DIRECTORY / "cases").glob("*.py"))
    parser = argparse.ArgumentParser(prog="./run bench")
    add = parser.add_argument
    add("cases", nargs="*", metavar="CASE", help=f"any of {', '.join(known)} (default: all)")
    add("--json", action="store_true", help="also print the rows as JSON, on standard output")
    add("--inputs", choices=GENERATORS, help="run only this input set")
    add("--filter", default="", metavar="REGEX", help="in cases with many inputs, run only those that match")
    add("--repeats", type=int, metavar="N", help="run N rounds on each input, however long they take")
    add("--programs", type=Path, metavar="DIRECTORY", help="run the programs of another build's bin/")
    add("--ready", action="store_true", help="do not build the programs or install the peers")
    add("--record", action="store_true", help="store the rows in docs/benchmarks/ and update the pages")
    arguments = parser.parse_args()
    for name in set(arguments.cases) - set(known):
        parser.error(f"unknown case {name}; expected one of {', '.join(known)}")
    if arguments.record and (arguments.filter or arguments.programs):
        parser.error(
            "--record stores entire input sets of this build, so it excludes --filter and --programs"
        )
    arguments.cases = arguments.cases or known
    return arguments


def main() -> None:
    arguments = parse_arguments()
    harness.settings.input_filter = arguments.filter
    harness.settings.repeats = arguments.repeats
    if arguments.programs:
        harness.settings.program_directory = arguments.programs.resolve()

    cases = {name: importlib.import_module(f"cases.{name}") for name in arguments.cases}
    if not arguments.ready:
        for case in cases.values():
            install_and_build(case, build=not arguments.programs)
    all_rows = []
    for name, case in cases.items():
        for input_set, generator in GENERATORS.items():
            if arguments.inputs not in (None, input_set) or not hasattr(case, generator):
                continue
            print(f"{name}, {input_set} inputs", file=sys.stderr)
            rows = collect_rows(getattr(case, generator))
            all_rows += [{"case": name, "input_set": input_set} | row for row in rows or []]
            if arguments.record and rows:
                report.store_run(name, input_set, describe_environment(case) | {"rows": rows})
                report.update_pages()
    if arguments.json:
        print(json.dumps(all_rows, indent=1))


if __name__ == "__main__":
    main()
