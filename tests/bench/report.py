"""report.py [--check]: renders the records in docs/benchmarks/ into the pages, or checks that they agree.

A record is {"version": 1, "runs": {INPUT_SET: run}}, and a run has `revision`, `machine`, `compiler`, `peers`
and `rows`. The generated text of a page lies between `<!-- generated: VIEW CASE -->` and `<!-- end -->`.
VIEW is `rows`, `summary` (by peer), `fastest` (a summary for the fastest peer) or `headlines` (with no CASE).
"""

import json
import re
import statistics
import sys
from pathlib import Path
from typing import Any

Row = dict[str, Any]
Run = dict[str, Any]

ROOT_DIRECTORY = Path(__file__).resolve().parent.parent.parent
RECORD_DIRECTORY = ROOT_DIRECTORY / "docs" / "benchmarks"
PAGES = [ROOT_DIRECTORY / "README.md", ROOT_DIRECTORY / "docs" / "benchmarks.md"]
RECORD_VERSION = 1
# The rows of the README's table: the case, the task and the peer.
HEADLINES = [
    ("posteriors", "all posteriors of a Bayesian network", "pyAgrum"),
    ("hard_models", "proving the MAP of hard UAI and WCSP models", "toulbar2"),
    ("loopy_bp", "loopy belief propagation on Ising grids", "PGMax"),
    ("grid_cut", "binary cuts on images and volumes", "Boykov-Kolmogorov"),
    ("stereo_energies", "stereo energies", "GCO"),
    ("label_graphs", "many labels on nearest-neighbor graphs", "GCO"),
    ("densecrf", "dense CRF", "DenseCRF"),
    ("assignment", "linear assignment", "the fastest of SciPy, lap and LEMON"),
]


def load_runs(case: str) -> dict[str, Run]:
    path = RECORD_DIRECTORY / f"{case}.json"
    if not path.exists():
        return {}
    record = json.loads(path.read_text())
    if record["version"] != RECORD_VERSION:
        raise ValueError(f"{path}: version = {record['version']}; expected {RECORD_VERSION}")
    return record["runs"]


def store_run(case: str, input_set: str, run: Run) -> None:
    """Replaces the run of one input set. Each row is one line of the file."""
    runs = dict(sorted((load_runs(case) | {input_set: run}).items()))
    text = json.dumps({"version": RECORD_VERSION, "runs": runs}, ensure_ascii=False)
    text = re.sub(r' ?(\{"input": |"(?:development|held-out)": \{)', r"\n\1", text)
    (RECORD_DIRECTORY / f"{case}.json").write_text(text + "\n")


def get_ratio(row: Row) -> float | None:
    """Returns the peer's time divided by ours, unless a run is missing or timed out.

    >>> get_ratio({"ours_s": 2, "peer_s": 5})
    2.5
    >>> get_ratio({"ours_s": 2, "peer_s": 5, "timeouts": ["peer"]})
    """
    if row.get("timeouts") or not row.get("ours_s") or not row.get("peer_s"):
        return None
    return row["peer_s"] / row["ours_s"]


def format_ratio(ratio: float) -> str:
    return f"{ratio:.0f}x" if ratio >= 9.95 else f"{ratio:.1f}x" if ratio >= 0.995 else f"{ratio:.2f}x"


def format_row_ratio(row: Row) -> str:
    return format_ratio(ratio) if (ratio := get_ratio(row)) else ""


def format_run(row: Row, side: str) -> str:
    """Formats the time and memory of the side "ours" or "peer".

    >>> format_run({"ours_s": 0.01234, "ours_mb": 31.2}, "ours")
    '12.3 ms, 31 MB'
    """
    if side in row.get("timeouts", []):
        return "timeout"
    seconds, mb = row.get(f"{side}_s"), row.get(f"{side}_mb")
    if not seconds:
        return ""
    scale, unit = (1, "s") if seconds >= 0.9995 else (1e3, "ms") if seconds >= 0.9995e-3 else (1e6, "µs")
    return f"{float(f'{seconds * scale:.3g}'):g} {unit}" + (f", {mb:.0f} MB" if mb and mb >= 1 else "")


def group_by_peer(rows: list[Row]) -> dict[str, list[Row]]:
    peers = dict.fromkeys(row["peer"] for row in rows if row.get("peer"))
    return {peer: [row for row in rows if row.get("peer") == peer] for peer in peers}


def select_fastest_peers(rows: list[Row]) -> list[Row]:
    """Keeps, for each input, the row of the fastest peer. A peer that timed out is the slowest."""
    compared = [row for row in rows if row.get("peer")]
    return [
        min(
            (row for row in compared if row["input"] == name),
            key=lambda row: row.get("peer_s") or float("inf"),
        )
        for name in dict.fromkeys(row["input"] for row in compared)
    ]


def summarize(rows: list[Row]) -> dict[str, str]:
    """Timeouts are counted, and take no part in the ratios.

    >>> finished = [{"ours_s": 1, "peer_s": 2}, {"ours_s": 1, "peer_s": 8}]
    >>> list(summarize([*finished, {"ours_s": 0.01, "peer_s": None, "timeouts": ["peer"]}]).values())
    ['3', '2', '4.0x', '2.0x to 8.0x', '0, 1', '']
    """
    ratios = [ratio for row in rows if (ratio := get_ratio(row))]
    timeouts = [sum(side in row.get("timeouts", []) for row in rows) for side in ("ours", "peer")]
    failure_count = sum(row.get("agree") is False for row in rows)
    return {
        "Inputs": str(len(rows)),
        "With a ratio": str(len(ratios)),
        "Geometric mean": format_ratio(statistics.geometric_mean(ratios)) if ratios else "",
        "Range": f"{format_ratio(min(ratios))} to {format_ratio(max(ratios))}" if len(ratios) > 1 else "",
        "Timeouts (ours, peer)": f"{timeouts[0]}, {timeouts[1]}" if any(timeouts) else "",
        "Failed checks": str(failure_count or ""),
    }


def render_table(rows: list[dict[str, str]]) -> str:
    """Omits the columns that are empty in every row."""
    columns = [
        key for key in dict.fromkeys(key for row in rows for key in row) if any(row.get(key) for row in rows)
    ]
    lines = [columns, ["---"] * len(columns), *([row.get(key, "") for key in columns] for row in rows)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def render_summary(runs: dict[str, Run], fastest_only: bool) -> str:
    table = []
    for input_set, run in runs.items():
        groups = (
            {"the fastest": select_fastest_peers(run["rows"])} if fastest_only else group_by_peer(run["rows"])
        )
        table += [{"Input set": input_set, "Peer": peer} | summarize(rows) for peer, rows in groups.items()]
    return render_table(table)


def render_rows(runs: dict[str, Run]) -> str:
    return render_table(
        [
            {"Input": row["input"] + (" (held-out)" if input_set == "held-out" else "")}
            | {
                "Ours": format_run(row, "ours"),
                "Peer": format_run(row, "peer"),
                "Ratio": format_row_ratio(row),
            }
            | row.get("metrics", {})
            | {"Result": row.get("note", ""), "Check": "failed" if row.get("agree") is False else ""}
            for input_set, run in runs.items()
            for row in run["rows"]
        ]
    )


def render_case(case: str, view: str) -> str:
    runs = load_runs(case)
    if not runs:
        return f"No run of `{case}` is recorded."
    table = render_rows(runs) if view == "rows" else render_summary(runs, view == "fastest")
    sources = [
        (f"{input_set.capitalize()} inputs: " if len(runs) > 1 else "Measured with ")
        + ", ".join([run["revision"], run["machine"], run["compiler"], *run["peers"]])
        + "."
        for input_set, run in runs.items()
    ]
    return f"{table}\n\n<sub>{' '.join(sources)} [Record](benchmarks/{case}.json).</sub>"


def render_headlines() -> str:
    table, machines = [], set()
    for case, task, peer in HEADLINES:
        row = {"Task": task, "Peer": peer, "Speedup": "not recorded"}
        if run := load_runs(case).get("held-out"):
            summary = summarize(select_fastest_peers(run["rows"]))
            count = summary.pop("With a ratio")
            inputs = count if count == summary["Inputs"] else f"{count} of {summary['Inputs']}"
            row |= {"Speedup": summary.pop("Geometric mean")} | summary | {"Inputs": inputs}
            machines.add(run["machine"])
        table.append(row)
    return render_table(table) + (f"\n\nMeasured on {'; '.join(sorted(machines))}." if machines else "")


def render_page(text: str) -> str:
    def render_block(match: re.Match[str]) -> str:
        view, _, case = match[2].partition(" ")
        return (
            f"{match[1]}{render_headlines() if view == 'headlines' else render_case(case, view)}\n{match[3]}"
        )

    return re.sub(r"(<!-- generated: (.*?) -->\n).*?(<!-- end -->)", render_block, text, flags=re.DOTALL)


def update_pages() -> None:
    for page in PAGES:
        page.write_text(render_page(page.read_text()))


def check_pages() -> None:
    for page in PAGES:
        if render_page(page.read_text()) != page.read_text():
            sys.exit(f"{page} differs from the records in {RECORD_DIRECTORY}; run {sys.argv[0]}")
    for record in RECORD_DIRECTORY.glob("*.json"):
        if f"(benchmarks/{record.name})" not in PAGES[1].read_text():
            sys.exit(f"{PAGES[1]} has no table for {record}")


if __name__ == "__main__":
    check_pages() if sys.argv[1:] == ["--check"] else update_pages()
