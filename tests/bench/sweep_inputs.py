"""Generated input files for the commands. Each function takes a size and returns the path of a new file."""

from pathlib import Path

import numpy as np
from harness import get_program_path, get_scratch_path, run_process, run_program
from numpy.typing import NDArray
from PIL import Image

JOINTS = {
    "r_ankle": (38, 150), "r_knee": (40, 120), "r_hip": (41, 88), "l_hip": (57, 88), "l_knee": (58, 120),
    "l_ankle": (60, 150), "r_wrist": (24, 88), "r_elbow": (28, 66), "r_shoulder": (35, 42),
    "l_shoulder": (63, 42), "l_elbow": (70, 66), "l_wrist": (74, 88), "neck": (49, 34), "head_top": (49, 12),
}  # fmt: skip


def write_model(kind: str, extension: str, size: int) -> Path:
    path = get_scratch_path(f"{kind}{size}.{extension}")
    if not path.exists():
        run_program("bench_sweep", "best", "write", kind, size, path)
    return path


def write_evidence(variables: int) -> Path:
    """Every tenth variable of a `network` is observed."""
    get_scratch_path("evidence.tsv").write_text("".join(f"x{v}\tlow\n" for v in range(0, variables, 10)))
    return get_scratch_path("evidence.tsv")


def _generate_regions(pixels: int, count: int) -> NDArray[np.int64]:
    """A square of blobs, each some tens of pixels wide and numbered below `count`."""
    side = int(pixels**0.5)
    coarse = np.random.default_rng(0).random((side // 30 + 2, side // 30 + 2), dtype=np.float32)
    smooth = np.asarray(Image.fromarray(coarse).resize((side, side), Image.Resampling.BICUBIC))
    return np.digitize(smooth, np.quantile(smooth, np.arange(1, count) / count))


def _save(name: str, values: NDArray[np.number]) -> Path:
    if name.endswith(".npy"):
        np.save(get_scratch_path(name), values.astype(np.float32))
    else:
        Image.fromarray(np.clip(values, 0, 255).astype(np.uint8)).save(get_scratch_path(name))
    return get_scratch_path(name)


def _generate_colors(pixels: int, seed: int = 0) -> NDArray[np.float64]:
    random = np.random.default_rng(seed)
    colors = random.uniform(30, 220, (8, 3))[_generate_regions(pixels, 8)]
    return colors + random.normal(0, 12, colors.shape)


def write_photograph(pixels: int, extension: str = "png", seed: int = 0) -> Path:
    return _save(f"photograph{seed}.{extension}", _generate_colors(pixels, seed))


def write_gray_photograph(pixels: int) -> Path:
    return _save("gray.png", _generate_colors(pixels)[..., 0])


def write_right_view(pixels: int) -> Path:
    """The photograph, with each blob shifted by its disparity."""
    colors = _generate_colors(pixels)
    y, x = np.indices(colors.shape[:2])
    return _save("right.png", colors[y, np.minimum(x + _generate_regions(pixels, 8), len(x) - 1)])


def write_scribbles(pixels: int) -> Path:
    scribbles = 255 * _generate_regions(pixels, 2)
    scribbles[np.arange(len(scribbles)) % 16 != 8] = 128
    return _save("scribbles.png", scribbles)


def write_unaries(pixels: int) -> Path:
    wrong = _generate_regions(pixels, 8)[..., None] != np.arange(8)
    return _save("unaries.npy", wrong + np.random.default_rng(0).standard_normal(wrong.shape, np.float32))


def write_costs(extension: str, entries: int) -> Path:
    values = np.random.default_rng(0).random((int(entries**0.5),) * 2)
    if extension == "npy":
        return _save("costs.npy", values)
    np.savetxt(get_scratch_path("costs.csv"), 1e6 * values, "%d", ",")
    return get_scratch_path("costs.csv")


def write_score_maps(pixels: int) -> Path:
    return _save("maps.npy", np.random.default_rng(0).normal(size=(len(JOINTS), *(int(pixels**0.5),) * 2)))


def write_people(count: int, with_images: bool = True) -> Path:
    """Labels of upright figures, whose joints are drawn as bright spots."""
    random = np.random.default_rng(0)
    rows = [",".join(["image", *(f"{joint}_{axis}" for joint in JOINTS for axis in "xy")])]
    for i in range(count):
        joints = np.array(list(JOINTS.values())) + random.integers(-5, 6, (len(JOINTS), 2))
        rows.append(",".join([f"person{i}.jpg", *map(str, joints.flat)]))
        if with_images:
            image = random.normal(90, 20, (170, 100, 3))
            for x, y in joints:
                image[y - 4 : y + 4, x - 4 : x + 4] = 240
            _save(f"person{i}.jpg", image)
    get_scratch_path("people.csv").write_text("\n".join(rows))
    return get_scratch_path("people.csv")


def write_structure() -> Path:
    """A pictorial structure for `write_score_maps`."""
    run_process(
        [
            get_program_path("factorloom"),
            "parts",
            "learn",
            write_people(50, False),
            "-o",
            get_scratch_path("structure.json"),
        ]
    )
    return get_scratch_path("structure.json")
