"""Problems with a count or an all-different constraint. Each is written as a directory of .npy files."""

from pathlib import Path

import numpy as np
from harness import get_data_path, get_scratch_path
from numpy.typing import ArrayLike, NDArray
from PIL import Image
from scipy.ndimage import gaussian_filter

Floats = NDArray[np.float64]


def save_arrays(name: str, **arrays: ArrayLike) -> Path:
    directory = get_scratch_path(name)
    directory.mkdir(exist_ok=True)
    for key, values in arrays.items():
        np.save(directory / f"{key}.npy", values)
    return directory


def write_counted_grid(side: int, labels: int, frustrated: bool = False, seed: int = 0) -> Path:
    """Noisy blobs under Potts terms. Label 1 must cover a fraction 1 / labels + 0.15 of the grid."""
    random = np.random.default_rng(seed)
    blobs = gaussian_filter(random.normal(size=(side, side, labels)), (4, 4, 0))
    unaries = 0.5 * blobs / blobs.std() + random.normal(size=blobs.shape)
    weights = random.uniform(-1 if frustrated else 0.5, 1.5, size=(2, side, side))
    min_count = round((1 / labels + 0.15) * side * side)
    name = f"grid-{side}-{labels}-{frustrated}-{seed}"
    return save_arrays(name, unaries=unaries, weights=weights, range=[min_count, side * side])


def write_correspondence(points: int, noise: float, seed: int = 0) -> Path:
    """Two views of a point set, shuffled. Each point should keep its distance to its four nearest."""
    random = np.random.default_rng(seed)
    first = random.uniform(0, np.sqrt(points), size=(points, 2))
    order = random.permutation(points)
    second = (first + noise * random.normal(size=first.shape))[order]
    appearance = random.normal(size=(points, 2))
    observed = (appearance + random.normal(size=appearance.shape))[order]

    def compute_distances(a: Floats, b: Floats) -> Floats:
        return np.asarray(np.linalg.norm(a[:, None] - b[None], axis=2))

    first_distances, second_distances = compute_distances(first, first), compute_distances(second, second)
    nearest = np.argsort(first_distances, axis=1)[:, 1:5]
    edges = np.array(sorted({(min(i, j), max(i, j)) for i in range(points) for j in nearest[i]}))
    distortion = first_distances[edges[:, 0], edges[:, 1], None, None] - second_distances
    tables = np.minimum((distortion / (2 * noise)) ** 2, 4) + 4 * np.eye(points)
    unaries = compute_distances(appearance, observed) ** 2 / 2
    return save_arrays(f"points-{points}-{noise}-{seed}", unaries=unaries, edges=edges, tables=tables)


def write_segmentation(name: str, min_fraction: float, max_fraction: float) -> Path:
    """A photograph with scribbles: histogram unaries, contrast weights, and a range for the foreground."""
    image = np.asarray(Image.open(get_data_path(f"vision/grabcut/{name}/image.png"))).astype(np.int64)
    scribbles = np.asarray(Image.open(get_data_path(f"vision/grabcut/{name}/scribbles.png")))
    bins = (image // 16) @ np.array([256, 16, 1])
    inside, outside = (np.bincount(bins[scribbles == stroke], minlength=4096) for stroke in (255, 0))
    a, b = inside[bins] * outside.sum() + 1, outside[bins] * inside.sum() + 1
    background = 20 * a // (a + b)
    unaries = np.stack([background, 20 - background], axis=2)
    unaries[scribbles == 255], unaries[scribbles == 0] = (10000, 0), (0, 10000)
    weights = [1 + 50000 // (100 + ((image - np.roll(image, -1, axis)) ** 2).sum(axis=2)) for axis in (0, 1)]
    counts = [np.ceil(min_fraction * bins.size), np.floor(max_fraction * bins.size)]
    return save_arrays(
        f"{name}-{min_fraction}-{max_fraction}", unaries=unaries, weights=weights, range=counts
    )
