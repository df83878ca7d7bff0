"""`factorloom solve asia.bif` from process start to exit."""

import json
import statistics
import subprocess
import time
from collections.abc import Iterator

import harness

PROGRAMS = ["factorloom"]
PEERS: list[str] = []


def run() -> Iterator[harness.Row]:
    command = [
        harness.get_program_path("factorloom"),
        "solve",
        harness.get_data_path("bn/asia.bif"),
        "--json",
    ]
    times = []
    for _ in range(50):
        start = time.perf_counter()
        output = subprocess.check_output(command)
        times.append(time.perf_counter() - start)
    ours = harness.Measurement(statistics.median(times), harness.measure_process(command).mb)
    yield harness.Row("asia.bif", "", ours, None, json.loads(output)["status"] == "exact")
