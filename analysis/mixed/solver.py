"""cotrial's own engine: one search for the linear, the logistic and the ordinal likelihood."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import cache

import numpy as np
from threadpoolctl import ThreadpoolController

from cotrial.analysis.mixed.axes import Covariance
from cotrial.analysis.mixed.coding import Floats
from cotrial.analysis.mixed.design import ModelFrame
from cotrial.analysis.mixed.effects import Effects
from cotrial.analysis.mixed.identification import confounded
from cotrial.analysis.mixed.laplace import LaplaceObjective
from cotrial.analysis.mixed.linear import LinearObjective
from cotrial.analysis.mixed.logits import Logits, plain_fit
from cotrial.analysis.mixed.minimum import Minimum, Search
from cotrial.analysis.mixed.objective import E, Evaluation, NoMaximumError, Objective
from cotrial.analysis.mixed.solution import Failure, Solution, TermSolution
from cotrial.progress import Progress, silent

# The standard deviation of a group's effects at the start, in residual ones or in log-odds. The
# later ones serve if the likelihood may have two maxima.
_LINEAR_STARTS, _LAPLACE_STARTS = (0.6, 5, 200), (0.6, 5)
_WORTH_THREADS = 1000  # Rows of the dense block. Below it, more threads only cost time.


def solve(
    design: ModelFrame, reml: bool, progress: Progress = silent, effects: Effects | None = None
) -> Solution | Failure:
    """Refits of one design to other outcomes can share their `effects`."""

    def report(share: float) -> None:
        progress("Fitting", 1 + int(98 * share), 100)

    progress("Fitting", 0, 100)
    effects = effects or Effects(design.random)
    solution: Solution | Failure
    try:
        with _threads_for(effects):
            if design.family == "gaussian":
                solution = _linear(design, effects, reml, report)
            else:
                solution = _laplace(design, effects, report)
    except NoMaximumError as error:
        solution = Failure((str(error),))
    progress("Fitting", 100, 100)
    return solution


def _linear(
    design: ModelFrame, effects: Effects, reml: bool, report: Callable[[float], None]
) -> Solution:
    least_squares, residuals = design.least_squares()
    objective = LinearObjective(effects, design.q, residuals, reml)
    found = _lowest(design, objective, np.empty(0), report)
    at = found.at
    sigma = float(np.sqrt(at.variance))
    return Solution(
        fixed=least_squares + at.beta,
        covariance=at.variance * at.unscaled,
        random=_terms(effects, at, sigma),
        residual_sd=sigma,
        loglik=-at.value,
        satterthwaite=objective.satterthwaite(at, found.spread),
    )


def _laplace(design: ModelFrame, effects: Effects, report: Callable[[float], None]) -> Solution:
    """Standard errors come from the full Hessian in (Λ, φ), as glmer's and clmm's do."""
    logits = Logits(design)
    found = _lowest(design, LaplaceObjective(effects, logits), plain_fit(design, logits), report)
    at, spread = found.at, found.spread[effects.factor_size :]
    fixed = at.point[effects.factor_size :]
    return Solution(fixed, spread @ spread.T, _terms(effects, at, 1), None, -at.value)


def _lowest(
    design: ModelFrame, objective: Objective[E], fixed: Floats, report: Callable[[float], None]
) -> Minimum[E]:
    covariances = [Covariance(group) for group in objective.effects.groups]
    # Each of these gives Z b a variance of 1.
    units = [c.unit * np.sqrt(len(design.y) / c.group.levels / c.group.width) for c in covariances]
    sds = _LINEAR_STARTS if design.family == "gaussian" else _LAPLACE_STARTS
    count = len(sds) if design.may_have_two_maxima() else 1
    minima: list[Minimum[E]] = []
    errors: list[Exception] = []
    search = Search(
        objective, covariances, lambda share: report((len(minima) + len(errors) + share) / count)
    )
    for sd in sds[:count]:
        try:
            minima.append(search.minimum(np.append(sd * np.concatenate(units, axis=None), fixed)))
        except NoMaximumError as error:
            errors.append(error)
    lowest = min(minima, key=lambda each: each.at.value, default=None)
    if (lowest is None or lowest.is_flat) and (message := confounded(design)):
        raise NoMaximumError(message)
    if lowest is None:
        raise errors[0]
    return lowest


def _terms(effects: Effects, at: Evaluation, sigma: float) -> list[TermSolution]:
    found = {}
    for group, blocks in zip(effects.groups, at.system.own_blocks(), strict=True):
        factor = group.factor(at.point)
        covariance, modes = sigma**2 * factor @ factor.T, factor @ group.part(at.mode)
        sds = sigma * np.sqrt(np.einsum("ab,bcl,ac->al", factor, blocks, factor))
        for place, term in group.terms.items():
            found[place] = TermSolution(covariance[term, term], modes[term].T, sds[term].T)
    return [found[place] for place in sorted(found)]


def _threads_for(effects: Effects) -> AbstractContextManager[object]:
    if len(effects.elimination.last.others) >= _WORTH_THREADS:
        return nullcontext()
    limit: AbstractContextManager[object] = _thread_pools().limit(limits=1, user_api="blas")
    return limit


@cache
def _thread_pools() -> ThreadpoolController:
    """Finding the libraries takes as long as a small fit."""
    return ThreadpoolController()
