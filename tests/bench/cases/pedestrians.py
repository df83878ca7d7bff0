"""The pedestrian tutorial on photographs. Both methods of using the parts must beat the torso alone."""

from collections.abc import Iterator

from harness import Row, get_data_path, run_program

PROGRAMS = ["example_pedestrians"]
PEERS: list[str] = []


def run() -> Iterator[Row]:
    ours = run_program(PROGRAMS[0], get_data_path("pose"))
    counts = ours.values
    note = ", ".join(f"{method} {counts[method]}" for method in ("min_sum", "marginal", "torso_alone"))
    better = min(counts["min_sum"], counts["marginal"]) > counts["torso_alone"]
    yield Row("640x480 frame", "", ours, None, better, note=f"correct of {counts['people']}: {note}")
