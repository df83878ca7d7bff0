"""The time and the accuracy of the stereo, segment and denoise commands. There is no peer."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from harness import Measurement, Row, get_data_path, get_scratch_path, run_alternately, run_program
from vision_problems import DISPARITIES, Integers, read_image

PROGRAMS = ["factorloom"]
PEERS = ["numpy", "pillow"]


def get_png_path(path: str) -> Path:
    return get_data_path(f"vision/{path}.png")


def run_command(*arguments: object) -> tuple[Measurement, Integers]:
    output = get_scratch_path("output.npy")
    (best,) = run_alternately(
        partial(run_program, "factorloom", *arguments, "--threads", 1, "--json", "-o", output)
    )
    return best, np.load(output)


def run() -> Iterator[Row]:
    for scene, scale, limit in (("tsukuba", 16, 0.02), ("venus", 8, 0.01), ("teddy", 4, 0.08)):
        directory = f"stereo/{scene}"
        ours, output = run_command(
            "stereo",
            get_png_path(f"{directory}/left"),
            get_png_path(f"{directory}/right"),
            "--disparities",
            DISPARITIES[scene],
        )
        bad = np.abs(output * scale - read_image(f"{directory}/disp.png")) > scale
        visible, known = (
            bad[read_image(f"{directory}/{mask}.png") == 255].mean() for mask in ("nonocc", "all")
        )
        note = f"bad pixels: {visible:.2%} of the non-occluded, {known:.2%} of all"
        yield Row(f"stereo {scene}", "", ours, None, bool(visible <= limit), note=note)

    for name in ("flower", "llama", "banana1"):
        ours, output = run_command(
            "segment", get_png_path(f"grabcut/{name}/image"), get_png_path(f"grabcut/{name}/scribbles")
        )
        ground_truth = read_image(f"grabcut/{name}/truth.png")
        wrong = (output * 255 != ground_truth)[ground_truth != 128].mean()
        yield Row(f"segment {name}", "", ours, None, bool(wrong < 0.02), note=f"wrong pixels: {wrong:.2%}")

    for name, weights in (("penguin", ("--weight", 25, "--truncate", 200)), ("house", ("--weight", 5))):
        inputs = (
            "denoise",
            get_png_path(f"denoise/{name}-input"),
            "--mask",
            get_png_path(f"denoise/{name}-mask"),
        )
        for prior, options in (("default", ()), ("quadratic", ("--pairwise", "quadratic", *weights))):
            ours, _ = run_command(*inputs, *options)
            energy, bound = ours.values["energy"], ours.values["lower_bound"]
            note = f"energy {energy:.0f}, {energy / bound - 1:.3%} above the bound"
            yield Row(f"denoise {name}, {prior}", "", ours, None, energy <= 1.01 * bound, note=note)
