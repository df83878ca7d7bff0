"""The energies that the vision benchmarks minimize, made from the images in $FACTORLOOM_DATA."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from harness import HELD_OUT_SEED, get_data_path
from numpy.typing import NDArray
from PIL import Image

Integers = NDArray[np.int64]

DISPARITIES = {"tsukuba": 16, "venus": 20, "teddy": 60}
# The scene, and the weight and truncation of the linear cost between neighbors.
STEREO_ENERGIES = [("tsukuba", 30, 1), ("tsukuba", 20, 2), ("venus", 20, 2), ("teddy", 20, 2)]


@dataclass
class BinaryGrid:
    name: str
    unaries: Integers  # (grid..., 2)
    weights: Integers  # (axes, grid...)
    minimum: int | None = None


def read_image(path: str) -> Integers:
    return np.asarray(Image.open(get_data_path(f"vision/{path}")), dtype=np.int64)


def compute_stereo_unaries(scene: str) -> Integers:
    left, right = (read_image(f"stereo/{scene}/{side}.png") for side in ("left", "right"))
    return compute_matching_costs(left, right, DISPARITIES[scene])


def compute_matching_costs(left: Integers, right: Integers, disparity_count: int) -> Integers:
    """Returns absolute color differences, truncated at 60, of shape (H, W, disparity_count)."""
    height, width, _ = left.shape
    unaries = np.full((height, width, disparity_count), 60)
    for d in range(disparity_count):
        unaries[:, d:, d] = np.minimum(60, np.abs(left[:, d:] - right[:, : width - d]).sum(axis=-1))
    return unaries


def compute_contrast_weights(colors: Integers, strength: int, softness: int) -> Integers:
    """The last axis of `colors` is the channel."""
    weights = []
    for axis in range(colors.ndim - 1):
        squared = ((np.roll(colors, -1, axis) - colors) ** 2).sum(axis=-1)
        weights.append(1 + strength * softness // (softness + squared))
    return np.stack(weights)


def compute_window_mean(values: Integers, radius: int) -> Integers:
    side = 2 * radius + 1
    sums = np.pad(values, radius, mode="edge")
    for axis in (0, 1):
        sums = np.lib.stride_tricks.sliding_window_view(sums, side, axis=axis).sum(axis=-1)
    return sums // side**2


def compute_scribble_unaries(colors: Integers, scribbles: Integers) -> Integers:
    bins = (colors // 16) @ np.array([256, 16, 1])
    foreground_counts, background_counts = (
        np.bincount(bins[scribbles == stroke], minlength=4096) for stroke in (255, 0)
    )
    a = foreground_counts[bins] * background_counts.sum() + 1
    b = background_counts[bins] * foreground_counts.sum() + 1
    background = 20 * a // (a + b)
    unaries = np.stack([background, 20 - background], axis=-1)
    unaries[scribbles == 255] = (10000, 0)
    unaries[scribbles == 0] = (0, 10000)
    return unaries


def generate_binary_grids() -> Iterator[BinaryGrid]:
    retina = read_image("large/retina.png")
    green = retina[..., 1]
    darker = compute_window_mean(green, 15) - green - 1
    vessels = np.maximum(np.stack([darker, -darker], axis=-1), 0)
    yield BinaryGrid("retina-vessels", vessels, compute_contrast_weights(retina, 10, 10), 315960)
    levels = np.abs(green[..., None] - [70, 100])
    yield BinaryGrid("retina-smooth", levels, compute_contrast_weights(retina, 500, 10), 11623056)

    brain = read_image("large/brain128.png").reshape(128, 128, 128, 1)
    for strength, minimum in ((10, 38494316), (100, 44583333)):
        weights = compute_contrast_weights(brain, strength, 25)
        yield BinaryGrid(f"brain-{strength}", np.abs(brain - [80, 110]), weights, minimum)

    for name, minimum in (("flower", 594342), ("llama", 638735), ("banana1", 700216)):
        colors = read_image(f"grabcut/{name}/image.png")
        unaries = compute_scribble_unaries(colors, read_image(f"grabcut/{name}/scribbles.png"))
        yield BinaryGrid(name, unaries, compute_contrast_weights(colors, 500, 100), minimum)


def generate_smooth_noise(
    rng: np.random.Generator, shape: tuple[int, ...], width: float
) -> NDArray[np.float64]:
    """Returns white noise blurred by a Gaussian of standard deviation `width`, scaled to unit variance."""
    frequencies = np.meshgrid(*map(np.fft.fftfreq, shape), indexing="ij", sparse=True)
    gain = np.exp(-2 * (np.pi * width) ** 2 * sum(axis**2 for axis in frequencies))
    values = np.fft.ifftn(np.fft.fftn(rng.normal(size=shape)) * gain).real
    return (values - values.mean()) / values.std()


def draw_photo_mosaic(rng: np.random.Generator, side: int) -> Integers:
    """Returns `side` x `side` of the 320 x 240 INRIA photographs, used elsewhere only for poses."""
    paths = rng.choice(
        sorted(map(str, get_data_path("pose/negatives").glob("*.jpg"))), (side, side), replace=False
    )
    return np.vstack(
        [np.hstack([np.asarray(Image.open(path), dtype=np.int64) for path in row]) for row in paths]
    )


def generate_volume(rng: np.random.Generator, shape: tuple[int, ...], level_count: int) -> Integers:
    """Returns smooth regions of `level_count` gray levels from 60 to 180, with noise."""
    field = generate_smooth_noise(rng, shape, 6)
    regions = np.digitize(field, np.quantile(field, np.arange(1, level_count) / level_count))
    return np.clip(60 + 120 * regions / (level_count - 1) + rng.normal(0, 25, shape), 0, 255).astype(np.int64)


def generate_held_out_binary_grids() -> Iterator[BinaryGrid]:
    rng = np.random.default_rng(HELD_OUT_SEED)
    for strength in (30, 400):
        colors = draw_photo_mosaic(rng, 3)
        unaries = np.abs(colors[..., 1:2] - [90, 150])
        yield BinaryGrid(f"photographs-{strength}", unaries, compute_contrast_weights(colors, strength, 100))
    colors = draw_photo_mosaic(rng, 2)
    field = generate_smooth_noise(rng, colors.shape[:2], 40)
    unaries = compute_scribble_unaries(colors, np.select([field > 1.5, field < -1.5], [255, 0], 128))
    yield BinaryGrid("photographs-scribbles", unaries, compute_contrast_weights(colors, 500, 100))
    for name, shape, strength in (
        ("image", (800, 900), 300),
        ("volume", (80, 96, 100), 40),
        ("volume", (96, 80, 90), 300),
    ):
        levels = generate_volume(rng, shape, 3)[..., None]
        yield BinaryGrid(
            f"{name}-{strength}", np.abs(levels - [90, 140]), compute_contrast_weights(levels, strength, 100)
        )


def generate_held_out_stereo_unaries(disparity_count: int) -> Integers:
    """The right view is a photograph. The left is a noisy copy, warped by piecewise smooth disparities."""
    rng = np.random.default_rng([HELD_OUT_SEED, disparity_count])
    right = draw_photo_mosaic(rng, 1)
    y, x = np.indices(right.shape[:2])
    depth = generate_smooth_noise(rng, y.shape, 50) + 2 * (generate_smooth_noise(rng, y.shape, 20) > 0.5)
    disparities = np.rint((depth - depth.min()) / np.ptp(depth) * (disparity_count - 1)).astype(np.int64)
    left = right[y, np.maximum(x - disparities, 0)] + np.rint(rng.normal(0, 4, right.shape)).astype(np.int64)
    return compute_matching_costs(left, right, disparity_count)
