"""Whether a design can tell its variances apart.

Each variance or covariance adds its own matrix Z E Z′ to the covariance of the rows, and a linear
model's residuals add I. If one of those matrices is a sum of the others, no outcome can tell them
apart. They are compared by what they do to a few random vectors, from which the fixed effects are
taken out.
"""

import numpy as np

from cotrial.analysis.mixed.coding import Floats
from cotrial.analysis.mixed.design import Design

_PROBES = 4
_TOLERANCE = 1e-12  # Of an eigenvalue of the matrices' correlations.


def confounded(design: Design) -> list[str]:
    """The random terms, as `effects | group`, whose variances can stand in for one another."""
    rows = len(design.y)

    def projected(x: Floats) -> Floats:
        return x - (x @ design.q / rows) @ design.q.T

    count = max(_PROBES, *(len(block.names) for block in design.random))
    owners = ["the residuals"] if design.family == "gaussian" else []
    for block in design.random:
        size = len(block.names)
        owners += [f"({' + '.join(block.names)} | {block.group})"] * (size * (size + 1) // 2)
    products, sizes = np.zeros((len(owners),) * 2), np.zeros(len(owners))
    for probe in projected(np.random.default_rng(0).normal(size=(count, rows))):
        images = [probe] if design.family == "gaussian" else []
        for block in design.random:
            z = block.z.T
            totals = [np.bincount(block.codes, each * probe)[block.codes] for each in z]
            pairs = zip(*np.tril_indices(len(z)), strict=True)
            images += [z[i] * totals[j] + z[j] * totals[i] for i, j in pairs]
        kept = projected(np.array(images))
        products += kept @ kept.T
        sizes += (kept**2).sum(axis=1) + probe @ probe * 1e-6
    values, vectors = np.linalg.eigh(products / np.sqrt(np.outer(sizes, sizes)))
    shares = (vectors[:, values < _TOLERANCE] ** 2).sum(axis=1)
    return list(dict.fromkeys(o for o, share in zip(owners, shares, strict=True) if share > 1e-6))
