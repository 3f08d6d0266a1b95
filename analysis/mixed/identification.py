"""Whether a design can tell its variances apart, and whether one model lies within another.

Each variance or covariance adds its own matrix Z E Z′ to the covariance of the rows, and a linear
model's residuals add I. If one of those matrices is a sum of the others, no outcome can tell them
apart. They are compared by what they do to a few random vectors, from which the fixed effects are
taken out.
"""

from collections.abc import Iterator

import numpy as np

from cotrial.analysis.mixed.coding import INTERCEPT, Floats
from cotrial.analysis.mixed.design import ModelFrame, RandomBlock

_PROBES = 4
_TOLERANCE = 1e-12  # Of an eigenvalue of the matrices' correlations.


def confounded(design: ModelFrame) -> str | None:
    """A message that names the terms whose variances can stand in for one another, if any can."""
    values, vectors = np.linalg.eigh(_correlations([design]))
    shares = (vectors[:, values < _TOLERANCE] ** 2).sum(axis=1)
    owners: list[RandomBlock | None] = [None] if design.family == "gaussian" else []
    owners += [block for block in design.random for _ in _pairs(block)]
    found = {_label(o): o for o, share in zip(owners, shares, strict=True) if share > 1e-6}
    if not found:
        return None
    message = f"The data cannot tell its variances apart, in {' and '.join(found)}."
    blocks = [block for block in found.values() if block]
    if any(len(b.names) > 1 and not b.term.effects.intercept for b in blocks) and len(blocks) > 1:
        return (
            f"{message} With a factor, || leaves a variance for each level beside the intercept's. "
            "Write (1 + factor | group), or diag(1 + factor | group) for no correlations."
        )
    if any(block.names != [INTERCEPT] for block in blocks):
        return f"{message} A slope needs a predictor that varies within the group."
    return message


def is_nested(smaller: ModelFrame, larger: ModelFrame) -> bool:
    """Whether the larger model can give the rows every mean and covariance that the smaller can."""
    if np.abs(_without(larger.q, smaller.q.T)).max() > 1e-6:
        return False
    products, count = _correlations([larger, smaller]), larger.variance_count
    own, shared = products[:count, :count], products[:count, count:]
    explained = shared.T @ np.linalg.pinv(own, rtol=_TOLERANCE, hermitian=True) @ shared
    return bool((products[count:, count:] - explained).diagonal().max() < 1e-8)


def _correlations(designs: list[ModelFrame]) -> Floats:
    """Between all the designs' matrices. One that the first's fixed effects cover has only 0s."""
    q = designs[0].q
    count = max(_PROBES, *(len(block.names) for each in designs for block in each.random))
    products = np.zeros((sum(design.variance_count for design in designs),) * 2)
    for probe in _without(q, np.random.default_rng(0).normal(size=(count, len(q)))):
        images = _without(q, np.array([x for each in designs for x in _images(each, probe)]))
        products += images @ images.T
    sizes = np.sqrt(products.diagonal() + 1e-6 * len(q))
    products /= np.outer(sizes, sizes)
    return products


def _images(design: ModelFrame, probe: Floats) -> Iterator[Floats]:
    if design.family == "gaussian":
        yield probe
    for block in design.random:
        z = block.z.T
        totals = [np.bincount(block.codes, effect * probe)[block.codes] for effect in z]
        yield from (z[i] * totals[j] + z[j] * totals[i] for i, j in _pairs(block))


def _pairs(block: RandomBlock) -> list[tuple[int, int]]:
    return [(i, j) for i in range(len(block.names)) for j in range(i + 1)]


def _without(q: Floats, vectors: Floats) -> Floats:
    return vectors - (vectors @ q / len(q)) @ q.T


def _label(block: RandomBlock | None) -> str:
    if block is None:
        return "the residuals"
    return f"({' + '.join(block.names).replace(INTERCEPT, '1')} | {block.group})"
