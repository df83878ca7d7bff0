"""The speed of the pose models: messages against scalar distance transforms, and entire detections."""

from collections.abc import Iterator
from functools import partial
from math import isclose
from pathlib import Path

from harness import ROOT_DIRECTORY, Row, get_data_path, get_scratch_path, run_alternately, run_program
from PIL import Image

PROGRAMS = ["factorloom", "bench_pose_messages"]
PEERS = ["pillow"]

WEIGHTS = ROOT_DIRECTORY / "models" / "pictorial_structures" / "weights" / "pictorial.weights"
IMAGE_COUNT = 50


def write_photograph(crops: list[Path], width: int, height: int) -> Path:
    """A street with one of the test people in it."""
    frame = Image.open(get_data_path("pose/negatives/00615.jpg")).resize((width, height))
    person = Image.open(crops[0])
    person = person.resize((person.width * height // 320, person.height * height // 320))
    frame.paste(person, (width // 3, height // 4))
    path = get_scratch_path(f"{width}x{height}.png")
    frame.save(path)
    return path


def write_labels(image: Path) -> Path:
    """Writes arbitrary labels, so that `pose evaluate` can time the image."""
    header, row = get_data_path("pose/lsp/joints_oc.csv").read_text().splitlines()[:2]
    path = image.with_suffix(".csv")
    path.write_text(f"{header}\n{image.name},{row.split(',', 1)[1]}\n")
    return path


def run() -> Iterator[Row]:
    crops = [get_data_path(f"pose/lsp/images/im{1001 + i}.jpg") for i in range(IMAGE_COUNT)]
    photo = write_photograph(crops, 640, 480)
    for name, images in ((f"{IMAGE_COUNT} LSP images", crops), ("640x480", [photo])):
        runners = (
            partial(run_program, PROGRAMS[1], implementation, WEIGHTS, 1, *images)
            for implementation in ("ours", "scalar")
        )
        ours, theirs = run_alternately(*runners)
        agree = isclose(ours.values["energy"], theirs.values["energy"], rel_tol=1e-9)
        yield Row(f"messages, {name}", "scalar transforms", ours, theirs, agree)

    lsp = (get_data_path("pose/lsp/joints_oc.csv"), "--rows", f"1001-{1000 + IMAGE_COUNT}")
    for name, arguments in (
        (f"{IMAGE_COUNT} LSP images", lsp),
        (f"{IMAGE_COUNT} LSP images of known height", (*lsp, "--person-height", 150)),
        ("640x480", (write_labels(photo),)),
        ("4000x3000", (write_labels(write_photograph(crops, 4000, 3000)),)),
    ):
        for model in ("pictorial", "poselet"):
            command = ("factorloom", "pose", "evaluate", *arguments, "--model", model, "--json")
            (ours,) = run_alternately(partial(run_program, *command, "--threads", 1))
            yield Row(f"{model}, {name}", "", ours, None, ours.values["failed"] == 0)
