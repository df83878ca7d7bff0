"""The classic pictorial structure on random score maps of six parts, through the command line."""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from harness import Row, get_scratch_path, run_alternately, run_program

PROGRAMS = ["factorloom"]
PEERS = ["numpy"]
OFFSETS = [(0, -50), (-12, 60), (12, 60), (-15, 110), (15, 110)]


def write_structure(name: str, correlation: float = 0, two_fan: bool = False) -> Path:
    links = [
        {
            "first": "0",
            "second": str(i + 1),
            "mean": mean,
            "covariance": [[36, correlation], [correlation, 25]],
        }
        | ({"gain": [[0.3, 0.1], [0, -0.5]]} if two_fan and i > 0 else {})
        for i, mean in enumerate(OFFSETS)
    ]
    parts = [{"name": str(i)} for i in range(6)]
    file = {"format": "factorloom-parts", "version": 1, "two_fan": two_fan, "parts": parts, "links": links}
    get_scratch_path(name).write_text(json.dumps(file))
    return get_scratch_path(name)


def write_maps(height: int, width: int) -> Path:
    path = get_scratch_path(f"maps_{height}.npy")
    np.save(path, 2 * np.random.default_rng(0).standard_normal((6, height, width), dtype=np.float32))
    return path


def run() -> Iterator[Row]:
    star, typical = write_structure("star.json"), write_maps(480, 640)
    full = write_structure("full.json", correlation=12)
    marginals = ["--marginals", get_scratch_path("marginals.npy")]
    for name, arguments in {
        "MAP": [star, typical],
        "MAP, 2000x1536": [star, write_maps(1536, 2000)],
        "MAP with occlusion": [star, typical, "--occlusion-cost", 1],
        "MAP and marginals": [star, typical, *marginals],
        "MAP and 1000 samples": [star, typical, "--samples", 1000],
        "10 detections": [star, typical, "--detections", 10],
        "full covariance, MAP": [full, typical],
        "full covariance, marginals": [full, typical, *marginals],
        "2-fan, MAP": [write_structure("fan.json", two_fan=True), typical],
    }.items():
        (ours,) = run_alternately(
            lambda a=arguments: run_program("factorloom", "parts", "match", *a, "--json")
        )
        expected = "approximate" if name.startswith("2-fan") else "exact"
        yield Row(name, "", ours, None, ours.values["status"] == expected)
