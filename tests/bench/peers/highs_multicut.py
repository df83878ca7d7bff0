"""The optimal multicut by HiGHS, adding violated cycle inequalities: highs_multicut.py MODEL.json.

The model has Potts groups on listed scopes, and constants.
"""

import json
import sys
import time
from itertools import pairwise
from pathlib import Path

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, milp
from scipy.sparse import coo_array
from scipy.sparse.csgraph import breadth_first_order, connected_components

constant = 0.0
costs: dict[tuple[int, int], float] = {}
for group in json.loads(Path(sys.argv[1]).read_text())["factors"]:
    if group["type"] == "table":
        constant += sum(group["energies"])
        continue
    for scope, weight in zip(group["scopes"], group["weights"], strict=True):
        pair = (min(scope), max(scope))
        costs[pair] = costs.get(pair, 0) + weight

start = time.perf_counter()
edge_index = {pair: e for e, pair in enumerate(costs)}
ends = np.array(list(costs))
weights = np.array(list(costs.values()))
size = int(ends.max()) + 1
cut = weights < 0
entries: list[tuple[int, int, int]] = []
rows = 0
while True:
    uncut_graph = coo_array((np.ones((~cut).sum()), ends[~cut].T), shape=(size, size)).tocsr()
    region = connected_components(uncut_graph, directed=False)[1]
    violated = np.flatnonzero(cut & (region[ends[:, 0]] == region[ends[:, 1]]))
    if len(violated) == 0:
        break
    for edge in violated:
        predecessors = breadth_first_order(uncut_graph, ends[edge, 0], directed=False)[1]
        path = [ends[edge, 1]]
        while path[-1] != ends[edge, 0]:
            path.append(predecessors[path[-1]])
        entries += [
            (rows, edge, 1),
            *((rows, edge_index[min(step), max(step)], -1) for step in pairwise(path)),
        ]
        rows += 1
    row, column, value = zip(*entries, strict=True)
    cycles = LinearConstraint(coo_array((value, (row, column)), shape=(rows, len(weights))), ub=0)
    cut = (
        milp(weights, constraints=cycles, integrality=1, bounds=Bounds(0, 1), options={"mip_rel_gap": 0}).x
        > 0.5
    )
print(json.dumps({"seconds": time.perf_counter() - start, "energy": constant + weights[cut].sum()}))
