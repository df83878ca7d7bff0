"""The accuracy of the shipped pose models, and the ablation of `poselet`. It takes some minutes."""

from collections.abc import Iterator

from harness import Row, get_data_path, run_program

PROGRAMS = ["factorloom"]
PEERS: list[str] = []

# The arguments, and the minimum strict PCP on LSP.
MODELS = [
    (("pictorial",), 62.3),
    (("pictorial", "--person-height", 150), 62.3),
    (("poselet", "--options", "unaries=false,pairwise=false"), 62.3),
    (("poselet", "--options", "unaries=false"), 62.3),
    (("poselet", "--options", "pairwise=false"), 62.3),
    (("poselet",), 66),
]


def run() -> Iterator[Row]:
    for name, labels in (("LSP", "lsp/joints_oc.csv"), ("Parse", "parse/joints.csv")):
        for arguments, min_pcp in MODELS:
            command = (
                "pose",
                "evaluate",
                get_data_path(f"pose/{labels}"),
                "--split",
                "test",
                "--model",
                *arguments,
            )
            ours = run_program("factorloom", *command, "--threads", 1, "--json")
            metrics = {key.upper(): f"{ours.values[key]:.1f}" for key in ("pcp", "pck", "apk")}
            title = " ".join(map(str, (f"{name}:", *arguments)))
            yield Row(title, "", ours, None, ours.values["pcp"] >= min_pcp, metrics=metrics)
