"""The exact Hessian of a linear model's objective, in the notation of `linear.py`.

Differences of the gradient cost one evaluation for each variance parameter, and this costs about
two in all. A step dΛ = Λ E changes the covariance of u by Δ = E + E′, and then by E E′. With
r² = ν σ², G = ∂f/∂Σ, and R = Λ′ Z′ V⁻¹ Z Λ = I − H⁻¹, the Hessian for two steps is

    2 tr(dΛ₁′ G dΛ₂) − tr(R Δ₁ R Δ₂) / 2 + û′ Δ₁ R_X Δ₂ û / σ² − (û′ Δ₁ û)(û′ Δ₂ û) / (2 ν σ⁴)

R_X = R − S_X (X′ V⁻¹ X)⁻¹ S_X′ also takes out the fixed effects, and under REML it stands for R.

R is too large to form. But where the largest group is eliminated in one step, R = R₀ − F F′, in
which R₀ has only the levels' own blocks, and F has a column for each other effect. So

    tr(R Δ₁ R Δ₂) = Σ tr(R₀ Δ₁ (R₀ − 2 F F′) Δ₂) over the levels  +  ⟨F′ Δ₁ F, F′ Δ₂ F⟩
"""

import numpy as np

from cotrial.analysis.mixed.coding import Floats
from cotrial.analysis.mixed.effects import Effects
from cotrial.analysis.mixed.objective import Evaluation

_MAX_ENTRIES = 30_000_000  # Of all the F′ Δ F.


def linear_hessian(
    effects: Effects,
    at: Evaluation,
    steps: Floats,
    fixed_root: Floats,
    reml: bool,
    variance: float,
    freedom: int,
) -> Floats | None:
    """For the columns of `steps`. `fixed_root` times its transpose is R − R_X. None if R has no
    such form, or F is too wide."""
    count, elimination = steps.shape[1], effects.elimination
    width = len(elimination.last.others) + fixed_root.shape[1]
    if elimination.stages or 2 * count * width**2 > _MAX_ENTRIES:
        return None
    root = at.system.inverse_root()
    f = np.hstack([root, fixed_root]) if reml else root

    hessian, moved = np.zeros((count, count)), np.empty((effects.size, count))  # Δ û
    f_delta_f = np.zeros((count, f.shape[1] ** 2))
    for group, v in zip(effects.groups, at.system.own_blocks(), strict=True):
        k, inverse = group.width, np.linalg.inv(group.factor(at.point))
        d_lambda = steps[group.in_factors].T.reshape(count, k, k)
        delta = inverse @ d_lambda + (inverse @ d_lambda).mT
        twice_g = group.factor(at.gradient) @ inverse
        hessian += d_lambda.reshape(count, -1) @ (twice_g @ d_lambda).reshape(count, -1).T
        moved[group.in_effects] = (delta @ group.part(at.mode)).reshape(count, -1).T

        own_f = f[group.in_effects].reshape(k, group.levels, -1)
        r_0 = np.eye(k) - v.transpose(2, 0, 1) + _own_products(own_f[:, :, : root.shape[1]])
        sums = np.tensordot(r_0, r_0 - 2 * _own_products(own_f), axes=(0, 0))  # [a, b, c, d]
        flat = delta.reshape(count, -1)
        hessian -= flat @ sums.transpose(1, 2, 0, 3).reshape(k**2, -1) @ flat.T / 2

        pairs = np.argwhere(np.tril(delta.any(axis=0)))
        products = [_symmetric_product(own_f[a], own_f[b], a == b).ravel() for a, b in pairs]
        f_delta_f += delta[:, pairs[:, 0], pairs[:, 1]] @ np.array(products)
    hessian -= f_delta_f @ f_delta_f.T / 2

    fixed, along = fixed_root.T @ moved, at.mode @ moved
    hessian += (moved.T @ (moved - at.system.solve(moved)) - fixed.T @ fixed) / variance
    return hessian - np.outer(along, along) / (2 * freedom * variance**2)


def _own_products(f: Floats) -> Floats:
    """From [effect, level, column], each level's own block of F F′: [level, effect, effect]."""
    by_level = f.swapaxes(0, 1)
    return by_level @ by_level.mT


def _symmetric_product(one: Floats, other: Floats, is_same: bool) -> Floats:
    product = one.T @ other
    return product if is_same else product + product.T
