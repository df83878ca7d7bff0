"""How the time and memory of the `densecrf` command grow from 1 to 12 megapixels."""

from collections.abc import Iterator

from dense_problems import load_retina, run_command
from harness import Row, run_alternately

PROGRAMS = ["factorloom"]
PEERS = ["numpy", "pillow"]


def run() -> Iterator[Row]:
    for problem in (load_retina(), load_retina(21, 3000, 4000)):
        problem.save()
        [measured] = run_alternately(run_command)
        megapixels = problem.annotation.size / 1e6
        note = f"{measured.seconds / megapixels:.3f} s and {measured.mb / megapixels:.0f} MB per megapixel"
        yield Row(problem.name, "", measured, None, True, note=note)
