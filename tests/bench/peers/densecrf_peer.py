"""DenseCRF on COLORS.npy UNARIES.npy LABELS.npy [MARGINALS.npy], with the settings of `factorloom densecrf`.

The unaries are first put into DenseCRF's own layout, untimed, and the labels are picked from its marginals,
also untimed.
"""

import json
import sys
import time

import numpy as np
from pydensecrf import densecrf  # type: ignore[import-not-found]

colors, unaries = np.load(sys.argv[1]), np.load(sys.argv[2], mmap_mode="r")
grid, labels = unaries.shape[:-1], unaries.shape[-1]
by_label = np.ascontiguousarray(unaries.reshape(-1, labels).T, dtype=np.float32)
del unaries
if len(grid) == 3:
    positions = np.indices(grid, dtype=np.float32).reshape(3, -1)[::-1]
    smoothness = np.ascontiguousarray(positions / 3)
    appearance = np.vstack([positions / 80, colors.reshape(1, -1).astype(np.float32) / 13])

start = time.perf_counter()
if len(grid) == 3:
    crf = densecrf.DenseCRF(by_label.shape[1], labels)
    crf.addPairwiseEnergy(smoothness, compat=3)
    crf.addPairwiseEnergy(appearance, compat=10)
else:
    crf = densecrf.DenseCRF2D(grid[1], grid[0], labels)
    crf.addPairwiseGaussian(sxy=3, compat=3)
    crf.addPairwiseBilateral(sxy=80, srgb=13, rgbim=colors, compat=10)
crf.setUnaryEnergy(by_label)
result = crf.inference(10)
seconds = time.perf_counter() - start

del crf
marginals = np.asarray(result).T.reshape(*grid, labels)
np.save(sys.argv[3], marginals.argmax(axis=-1))
if len(sys.argv) > 4:
    np.save(sys.argv[4], marginals)
print(json.dumps({"seconds": seconds}))
