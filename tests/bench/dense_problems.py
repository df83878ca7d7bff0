"""The inputs of the dense CRF benchmarks, and the runs of the `densecrf` command and of its peer on them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from harness import HELD_OUT_SEED, Measurement, get_scratch_path, run_peer_script, run_program
from numpy.typing import NDArray
from vision_problems import Integers, draw_photo_mosaic, generate_smooth_noise, generate_volume, read_image


@dataclass
class Problem:
    name: str
    colors: NDArray[np.uint8]  # (H, W, 3) or (D, H, W)
    annotation: Integers  # a label per site, or -1
    label_count: int = 21

    def compute_unaries(self) -> NDArray[np.float32]:
        """An annotation is correct with probability 0.5, or 0.7 with two labels."""
        confidence = 0.5 if self.label_count > 2 else 0.7
        annotated = np.where(np.eye(self.label_count), confidence, (1 - confidence) / (self.label_count - 1))
        table = np.vstack([annotated, np.full(self.label_count, 1 / self.label_count)])
        return -np.log(table).astype(np.float32)[self.annotation]

    def save(self) -> None:
        """Writes the input files of `run_command` and `run_densecrf`."""
        np.save(get_scratch_path("colors.npy"), self.colors)
        np.save(get_scratch_path("unary.npy"), self.compute_unaries())


def load_annotated(image_index: int, label_count: int = 21) -> Problem:
    codes = read_image(f"densecrf/anno{image_index}.png") @ np.array([65536, 256, 1])
    annotation = np.searchsorted(np.unique(codes[codes > 0]), codes) - (codes == 0)
    return Problem(
        f"im{image_index}",
        read_image(f"densecrf/im{image_index}.png").astype(np.uint8),
        annotation,
        label_count,
    )


def load_retina(label_count: int = 21, height: int = 1024, width: int = 1024) -> Problem:
    """Annotated in squares. Larger sizes mirror the photograph."""
    colors = read_image("large/retina.png").astype(np.uint8)[:height, :width]
    colors = np.pad(colors, [(0, height - len(colors)), (0, width - colors.shape[1]), (0, 0)], "symmetric")
    y, x = np.ogrid[:height, :width]
    return Problem(
        f"retina {width} x {height}", colors, (x // 128 + 8 * (y // 128)) % label_count, label_count
    )


def load_brain() -> Problem:
    """Four labels, annotated by thresholds on a noisy copy."""
    volume = read_image("large/brain128.png").reshape(128, 128, 128)
    annotation = np.digitize(volume + np.random.default_rng(1).normal(0, 10, volume.shape), [45, 75, 100])
    return Problem("brain 128^3", volume.astype(np.uint8), annotation, 4)


def generate_held_out_problems() -> Iterator[Problem]:
    """Photographs annotated by thresholds on brightness plus a smooth field, and a generated volume."""
    rng = np.random.default_rng(HELD_OUT_SEED)
    for side, label_count in ((1, 5), (1, 40), (2, 21), (3, 3)):
        colors = draw_photo_mosaic(rng, side)
        score = colors.mean(axis=-1) + 40 * generate_smooth_noise(rng, colors.shape[:2], 30)
        annotation = np.digitize(score, np.quantile(score, np.arange(1, label_count) / label_count))
        yield Problem(
            f"photographs {320 * side} x {240 * side}", colors.astype(np.uint8), annotation, label_count
        )
    volume = generate_volume(rng, (64, 96, 96), 3)
    yield Problem("volume 64 x 96 x 96", volume.astype(np.uint8), np.digitize(volume, [90, 150]), 3)


def run_command(*options: object, threads: int = 1) -> Measurement:
    files = (
        get_scratch_path("colors.npy"),
        "--unary",
        get_scratch_path("unary.npy"),
        "-o",
        get_scratch_path("ours.npy"),
    )
    return run_program(
        "factorloom", "densecrf", *files, *options, "--threads", threads, "--json", threads=threads
    )


def run_densecrf(*marginals: object) -> Measurement:
    files = (get_scratch_path("colors.npy"), get_scratch_path("unary.npy"), get_scratch_path("theirs.npy"))
    return run_peer_script("densecrf_peer.py", *files, *marginals)


def compute_label_agreement() -> float:
    """Returns the fraction of sites on which the last two runs agree."""
    return float(np.mean(np.load(get_scratch_path("ours.npy")) == np.load(get_scratch_path("theirs.npy"))))
