"""The error of our marginals and of DenseCRF's against mean field with exact sums, on image crops."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from dense_problems import Problem, load_annotated, load_retina, run_command, run_densecrf
from harness import Measurement, Row, get_scratch_path
from numpy.typing import NDArray

PROGRAMS = ["factorloom"]
PEERS = ["numpy", "pillow", "pydensecrf2"]


def compute_kernel(features: NDArray[np.float64]) -> NDArray[np.float32]:
    features = features - features.mean(axis=0)
    halves = (features**2).sum(axis=1) / 2
    weights = np.exp(np.maximum(features @ features.T - halves - halves[:, None], -50), dtype=np.float32)
    scales = weights.sum(axis=1) ** -0.5
    return weights * scales * scales[:, None]


def compute_exact_marginals(problem: Problem) -> NDArray[np.float32]:
    positions = np.indices(problem.annotation.shape).reshape(2, -1).T
    appearance = np.hstack([positions / 80, problem.colors.reshape(-1, 3) / 13])
    attraction = 3 * compute_kernel(positions / 3) + 10 * compute_kernel(appearance)
    unaries = problem.compute_unaries().reshape(-1, problem.label_count)
    marginals = np.zeros_like(unaries)
    for _ in range(11):
        marginals = np.exp(attraction @ marginals - unaries)
        marginals /= marginals.sum(axis=1, keepdims=True)
    return marginals.reshape(*problem.annotation.shape, -1)


def draw_crops(problem: Problem, side: int, count: int) -> Iterator[Problem]:
    """Yields random crops that contain two labels. On other crops every method is correct."""
    rng = np.random.default_rng(side)
    while count > 0:
        y, x = rng.integers(0, np.array(problem.annotation.shape) - side)
        annotation = problem.annotation[y : y + side, x : x + side]
        if len(np.unique(annotation[annotation >= 0])) > 1:
            count -= 1
            yield replace(problem, colors=problem.colors[y : y + side, x : x + side], annotation=annotation)


def run() -> Iterator[Row]:
    marginals_path = get_scratch_path("marginals.npy")
    for problem in (load_annotated(1), load_annotated(2), load_retina()):
        for side in (24, 48, 64):
            errors = []
            runs = []
            for crop in draw_crops(problem, side, 4):
                crop.save()
                exact = compute_exact_marginals(crop)
                ours = run_command("--marginals", marginals_path)
                errors.append(np.abs(np.load(marginals_path) - exact).sum(axis=-1).mean() / 2)
                theirs = run_densecrf(marginals_path)
                errors.append(np.abs(np.load(marginals_path) - exact).sum(axis=-1).mean() / 2)
                runs.append((ours, theirs))
            ours, theirs = (
                Measurement(sum(run.seconds for run in side_runs) / len(runs), side_runs[0].mb)
                for side_runs in zip(*runs, strict=True)
            )
            by_crop = np.reshape(errors, (-1, 2))
            mean = by_crop.mean(axis=0)
            closer = np.sum(by_crop[:, 0] <= by_crop[:, 1])
            note = (
                f"total variation {mean[0]:.5f} against {mean[1]:.5f}; closer on {closer} of {len(by_crop)}"
            )
            yield Row(
                f"{problem.name}, crops of {side}", "DenseCRF", ours, theirs, mean[0] <= mean[1], note=note
            )
