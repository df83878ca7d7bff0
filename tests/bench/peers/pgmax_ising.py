"""pgmax_ising.py SIDE: PGMax's sum-product on the grid of bench_ising, compiled beforehand."""

import json
import sys
import time
from pathlib import Path

import jax
import jax.extend.backend
import numpy as np

# PGMax looks up the backend under a name that JAX has removed.
jax.lib.xla_bridge = jax.extend.backend
sys.path.append(str(Path(__file__).parent.parent))
from harness import generate_splitmix64  # noqa: E402
from pgmax import fgraph, fgroup, infer, vgroup  # noqa: E402

side = int(sys.argv[1])
drawn = np.ones((side, side, 3), bool)  # the field, then the couplings to the right and downwards
drawn[:, -1, 1] = drawn[-1, :, 2] = False
parameters = np.zeros(drawn.shape)
parameters[drawn] = (generate_splitmix64(drawn.sum()) >> np.uint64(11)) / 2**53 - 0.5

start = time.perf_counter()
spins = vgroup.NDVarArray(num_states=2, shape=(side, side))
variables = spins[:, :]
sites = np.arange(side * side).reshape(side, side)
ends = zip([*sites[:, :-1].flat, *sites[:-1].flat], [*sites[:, 1:].flat, *sites[1:].flat], strict=True)
couplings = np.concatenate([parameters[:, :-1, 1].ravel(), parameters[:-1, :, 2].ravel()])
graph = fgraph.FactorGraph(variable_groups=spins)
graph.add_factors(
    fgroup.PairwiseFactorGroup(
        variables_for_factors=[[variables[a], variables[b]] for a, b in ends],
        log_potential_matrix=couplings[:, None, None] * np.array([[1.0, -1.0], [-1.0, 1.0]]),
    )
)
bp = infer.build_inferer(graph.bp_state, backend="bp")
arrays = bp.init(evidence_updates={spins: parameters[:, :, :1] * np.array([-1.0, 1.0])})
_, changes = bp.run_with_diffs(arrays, num_iters=30, damping=0.0, temperature=1.0)
iterations = 1 + int(np.flatnonzero(np.asarray(changes) > 1e-5)[-1])


@jax.jit
def marginals(arrays: infer.BPArrays) -> jax.Array:
    beliefs = bp.get_beliefs(bp.run(arrays, num_iters=iterations, damping=0.0, temperature=1.0))
    return infer.get_marginals(beliefs)[spins][:, :, 1]


marginals(arrays).block_until_ready()
set_up = time.perf_counter() - start
times = []
while len(times) < 5 and sum(times) < 1:
    start = time.perf_counter()
    up = np.asarray(marginals(arrays), dtype=float)
    times.append(time.perf_counter() - start)
print(
    json.dumps(
        {
            "seconds": min(times),
            "set_up": set_up,
            "iterations": iterations,
            "first": up[0, 0],
            "mean": up.mean(),
        }
    )
)
