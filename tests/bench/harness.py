"""Runs and measures the programs of a benchmark case."""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

BENCH_DIRECTORY = Path(__file__).resolve().parent
ROOT_DIRECTORY = BENCH_DIRECTORY.parent.parent
# The environment variables that limit the thread count of the peers' numerical libraries.
THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
# The seed of all generated held-out inputs. Change it if a solver has been tuned on them.
HELD_OUT_SEED = 20270108
# `run_alternately` starts no further round after this time, unless `--repeats` is given.
REPEAT_BUDGET_SECONDS = 3
TIMEOUT_EXIT_STATUS = 124  # of timeout(1)


@dataclass
class Settings:
    """The command-line options that cases depend on."""

    program_directory: Path = ROOT_DIRECTORY / "build" / "bin"
    input_filter: str = ""
    repeats: int | None = None


settings = Settings()


class MissingData(Exception):
    """A case needs $FACTORLOOM_DATA, which is not set."""


@dataclass
class Measurement:
    """One run of a program: its time, its peak memory, and the JSON object that it printed."""

    seconds: float
    mb: float
    values: dict[str, Any] = field(default_factory=dict)
    timed_out: bool = False


@dataclass
class Row:
    """One line of the report. `metrics` are further columns, already formatted."""

    input: str
    peer: str
    ours: Measurement
    theirs: Measurement | None
    agree: bool
    threads: int = 1
    note: str = ""
    metrics: dict[str, str] = field(default_factory=dict)


def generate_splitmix64(count: int) -> NDArray[np.uint64]:
    """Returns the first `count` outputs of SplitMix64 from the state 1."""
    z = np.arange(1, count + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(1)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        z = (z ^ (z >> np.uint64(shift))) * np.uint64(factor)
    return z ^ (z >> np.uint64(31))


def is_selected(input_name: str) -> bool:
    """Returns whether the regular expression of `--filter` matches `input_name`."""
    return re.search(settings.input_filter, input_name) is not None


def get_program_path(name: str) -> Path:
    return settings.program_directory / name


def get_data_path(relative_path: str) -> Path:
    root = os.environ.get("FACTORLOOM_DATA")
    if not root:
        raise MissingData
    return Path(root).resolve() / relative_path


@cache
def _create_scratch_directory() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="factorloom-bench-")


def get_scratch_path(name: str) -> Path:
    """Returns a path in a temporary directory, which is removed at exit."""
    return Path(_create_scratch_directory().name) / name


def run_process(command: Sequence[object], threads: int = 1) -> tuple[bytes, float]:
    """Runs a process pinned to `threads` cores, and returns its output and its peak memory in megabytes."""
    cores = ",".join(map(str, sorted(os.sched_getaffinity(0))[:threads]))
    peak_file = get_scratch_path("peak")
    wrapped = list(map(str, ["taskset", "-c", cores, "/usr/bin/time", "-f", "%M", "-o", peak_file, *command]))
    environment = os.environ | {name: str(threads) for name in THREAD_VARIABLES}
    output = subprocess.run(wrapped, env=environment, stdout=subprocess.PIPE, check=True).stdout
    return output, int(peak_file.read_text()) / 1024


def measure_process(
    command: Sequence[object], threads: int = 1, timeout_seconds: float | None = None
) -> Measurement:
    """Runs a program whose last line of output is a JSON object with `seconds`.

    The memory is the object's `mb` if it has one, and otherwise the peak of the process.
    """
    try:
        output, mb = run_process(
            ["timeout", timeout_seconds, *command] if timeout_seconds else command, threads
        )
    except subprocess.CalledProcessError as error:
        if not timeout_seconds or error.returncode != TIMEOUT_EXIT_STATUS:
            raise
        return Measurement(timeout_seconds, 0, timed_out=True)
    values = json.loads(output.splitlines()[-1])
    return Measurement(values["seconds"], values.get("mb", mb), values)


def run_program(name: str, *arguments: object, threads: int = 1) -> Measurement:
    """Runs a program of the build, such as `bench_ising` or `factorloom`."""
    return measure_process([get_program_path(name), *arguments], threads)


def run_peer_script(name: str, *arguments: object, timeout_seconds: float | None = None) -> Measurement:
    """Runs a script of peers/ on one core."""
    return measure_process([sys.executable, BENCH_DIRECTORY / "peers" / name, *arguments], 1, timeout_seconds)


def run_alternately(*runners: Callable[[], Measurement], repeats: int = 3) -> list[Measurement]:
    """Calls the runners in up to `repeats` rounds, and returns the fastest run of each."""
    deadline = time.perf_counter() + REPEAT_BUDGET_SECONDS
    rounds: list[list[Measurement]] = []
    while len(rounds) < (settings.repeats or repeats):
        rounds.append([runner() for runner in runners])
        if not settings.repeats and time.perf_counter() > deadline:
            break
    return [min(runs, key=lambda run: run.seconds) for runs in zip(*rounds, strict=True)]
