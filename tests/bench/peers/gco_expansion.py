"""GCO's expansion to convergence: gco_expansion.py UNARY.npy WEIGHT TRUNCATION [WEIGHTS.npy PAIRS.npy].

The unaries are integers, of shape (H, W, K) unless the pairs are listed with their own weights.
Neighbors cost WEIGHT * min(|a - b|, TRUNCATION).
"""

import json
import sys
import time

import gco
import numpy as np


def main() -> None:
    unaries = np.load(sys.argv[1]).astype(np.intc)
    weight, truncation = int(sys.argv[2]), int(sys.argv[3])
    count = unaries.shape[-1]
    labels = np.arange(count)
    smoothness = (weight * np.minimum(np.abs(labels[:, None] - labels), truncation)).astype(np.intc)
    sites = np.arange(unaries.size // count, dtype=np.intc).reshape(unaries.shape[:-1])
    if len(sys.argv) > 4:
        weights = np.load(sys.argv[4]).astype(np.intc)
        first, second = np.load(sys.argv[5]).T.astype(np.intc, order="C")
    else:
        first = np.concatenate([sites[:, :-1].ravel(), sites[:-1].ravel()])
        second = np.concatenate([sites[:, 1:].ravel(), sites[1:].ravel()])
        weights = np.ones_like(first)

    start = time.perf_counter()
    solver = gco.GCO()
    solver.create_general_graph(sites.size, count)
    solver.set_data_cost(unaries.reshape(-1, count))
    solver.set_all_neighbors(first, second, weights)
    solver.set_smooth_cost(smoothness)
    solver.expansion(-1)
    seconds = time.perf_counter() - start
    print(json.dumps({"seconds": seconds, "energy": int(solver.compute_energy())}))


if __name__ == "__main__":
    main()
