"""MAP on a model file: `factorloom solve` against the faster of toulbar2 and pytoulbar2."""

import csv
import gzip
import json
import math
import shutil
import subprocess
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from harness import (
    Measurement,
    Row,
    get_data_path,
    get_program_path,
    get_scratch_path,
    is_selected,
    run_peer_script,
)

TIME_LIMIT_SECONDS = 5
# Below this time, process start-up dominates. pytoulbar2 is not charged for it, and so is not compared there.
START_UP_SECONDS = 0.1


def read_reference(directory: str) -> list[dict[str, str]]:
    with get_data_path(f"{directory}/reference.tsv").open() as table:
        return list(csv.DictReader(table, delimiter="\t"))


def copy_uncompressed(source: Path) -> Path:
    """Also removes comment lines, which toulbar2 cannot read."""
    text = gzip.decompress(source.read_bytes()) if source.suffix == ".gz" else source.read_bytes()
    path = get_scratch_path(source.name.removesuffix(".gz"))
    path.write_bytes(b"".join(line for line in text.splitlines(keepends=True) if not line.startswith(b"#")))
    return path


def time_process(command: Sequence[object]) -> tuple[float, float, str]:
    """Returns the seconds from start to exit, the peak memory in megabytes, and the output."""
    peak_file = get_scratch_path("peak")
    wrapped = list(map(str, ["/usr/bin/time", "-f", "%M", "-o", peak_file, *command]))
    start = time.perf_counter()
    output = subprocess.run(wrapped, capture_output=True, text=True, check=False, cwd=peak_file.parent).stdout
    return time.perf_counter() - start, int(peak_file.read_text().split()[-1]) / 1024, output


def run_factorloom(path: Path, *options: object) -> Measurement:
    limits = ["--threads", 1, "--time-limit", TIME_LIMIT_SECONDS]
    seconds, mb, output = time_process(
        [get_program_path("factorloom"), "solve", path, *options, *limits, "--json"]
    )
    values = json.loads(output)
    energy = math.inf if values["energy"] is None else values["energy"]
    return Measurement(seconds, mb, {"energy": energy}, values["status"] not in ("exact", "infeasible"))


def run_toulbar2(path: Path) -> Measurement:
    solution = get_scratch_path("solution")
    solution.write_text("")
    seconds, mb, output = time_process(["toulbar2", path, f"-timer={TIME_LIMIT_SECONDS}", f"-w={solution}"])
    lines = solution.read_text().splitlines()
    labels = list(map(int, lines[-1].split())) if lines else None
    return Measurement(
        seconds, mb, {"labels": labels}, "\nOptimum:" not in output and "\nNo solution in" not in output
    )


def evaluate_labels(path: Path, labels: list[int] | None) -> float:
    """Returns the energy in double precision, since the peers round their costs."""
    if labels is None:
        return math.inf
    evidence = get_scratch_path("labels.evid")
    evidence.write_text(f"{len(labels)} " + " ".join(f"{v} {label}" for v, label in enumerate(labels)))
    return run_factorloom(path, "--evidence", evidence).values["energy"]


def compare_with_toulbar2(
    name: str, path: Path, options: Sequence[object] = (), best_known: float = math.inf
) -> Row:
    """A run without a proof is a timeout. The older toulbar2 runs only where pytoulbar2 finishes."""
    ours = run_factorloom(path, *options)
    theirs = run_peer_script("toulbar2_module.py", path, TIME_LIMIT_SECONDS)
    theirs.timed_out = not theirs.values["proven"]
    peer_energy = evaluate_labels(path, theirs.values["labels"])
    if not theirs.timed_out:
        command = run_toulbar2(path)
        peer_energy = min(peer_energy, evaluate_labels(path, command.values["labels"]))
        if not command.timed_out and command.seconds < max(theirs.seconds, START_UP_SECONDS):
            theirs = command
    energy = ours.values["energy"]
    agree = energy <= min(best_known, peer_energy) + 1e-9 * max(1, abs(energy))
    metrics = {"Energy": f"{energy:.9g}", "Peer's energy": f"{peer_energy:.9g}"}
    return Row(name, "toulbar2", ours, theirs, agree, metrics=metrics)


def compare_files(directory: str, rows: list[dict[str, str]]) -> Iterator[Row]:
    """`rows` are from the directory's reference.tsv."""
    for row in rows:
        if not is_selected(name := row.get("name", row["file"])):
            continue
        source = get_data_path(directory) / row["file"]
        path = copy_uncompressed(source)
        evidence = source.with_name(row.get("evidence_file", f"{path.name}.evid"))
        # toulbar2 reads the evidence from MODEL.evid.
        options = ["--evidence", shutil.copyfile(evidence, f"{path}.evid")] if evidence.exists() else []
        yield compare_with_toulbar2(name, path, options, float(row.get("map_energy") or row["best_known"]))
