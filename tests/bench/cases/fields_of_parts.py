"""The speed of Fields of Parts: entire detections, and how the updates grow with cells and links."""

from collections.abc import Iterator
from functools import partial

from harness import ROOT_DIRECTORY, Row, get_data_path, run_alternately, run_program

PROGRAMS = ["factorloom", "bench_fields_of_parts"]
PEERS: list[str] = []

WEIGHTS = ROOT_DIRECTORY / "models" / "fields_of_parts" / "weights" / "fields-of-parts.weights"
IMAGE_COUNT = 30


def run() -> Iterator[Row]:
    for height, width, copies in ((48, 48, 1), (80, 96, 1), (144, 160, 1), (48, 48, 3), (48, 48, 10)):
        (ours,) = run_alternately(partial(run_program, PROGRAMS[1], WEIGHTS, height, width, copies))
        note = f"{1e6 * ours.seconds / (height * width):.1f} us per cell, {ours.values['terms']} terms"
        name = f"{height} x {width} cells, {ours.values['links']} links"
        yield Row(name, "", ours, None, True, note=note)
    command = (
        "pose",
        "evaluate",
        get_data_path("pose/lsp/joints_oc.csv"),
        "--rows",
        f"1001-{1000 + IMAGE_COUNT}",
    )
    for name, height_options in (("", ()), (" of known height", ("--person-height", 160))):
        options = ("--model", "fields-of-parts", *height_options, "--threads", 1, "--json")
        (ours,) = run_alternately(partial(run_program, "factorloom", *command, *options))
        note = f"{IMAGE_COUNT / ours.seconds:.1f} images/s"
        yield Row(f"{IMAGE_COUNT} LSP images{name}", "", ours, None, ours.values["failed"] == 0, note=note)
