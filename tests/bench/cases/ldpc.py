"""The bit error rate of (3, 6) codes at Eb/N0 = 2 dB, which must be under 1e-4. Times are per frame."""

from collections.abc import Iterator

from harness import Row, run_program

PROGRAMS = ["bench_higher_order"]
PEERS: list[str] = []


def run() -> Iterator[Row]:
    for bits, frames in ((8000, 250), (80000, 10)):
        ours = run_program(PROGRAMS[0], "ldpc", bits, frames)
        errors = ours.values["errors"]
        note = f"{errors} errors in {bits * frames} bits, {ours.values['iterations']} iterations a frame"
        yield Row(f"{bits} bits", "", ours, None, errors < 1e-4 * bits * frames, note=note)
