"""The accuracy of the shipped Fields of Parts beside `pictorial`, and its ablation. It takes some minutes."""

from collections.abc import Iterator

from harness import Row, get_data_path, run_program

PROGRAMS = ["factorloom"]
PEERS: list[str] = []

ABLATIONS = ["links=none", "links=displacement", "updates=1", "updates=5", "updates=10"]


def evaluate_model(rows: str, *model: str) -> Row:
    command = ("pose", "evaluate", get_data_path("pose/lsp/joints_oc.csv"), "--rows", rows, "--model", *model)
    ours = run_program("factorloom", *command, "--threads", 1, "--json")
    metrics = {key.upper(): f"{ours.values[key]:.1f}" for key in ("pcp", "pck", "apk")}
    return Row(f"{rows}: {' '.join(model)}", "", ours, None, ours.values["failed"] == 0, metrics=metrics)


def run() -> Iterator[Row]:
    for model in ("pictorial", "fields-of-parts"):
        yield evaluate_model("1001-1800", model)
    for options in ABLATIONS:
        yield evaluate_model("1001-1200", "fields-of-parts", "--options", options)
