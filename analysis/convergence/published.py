"""The numbers and the conclusions in the text of arXiv:2607.26015, each beside ours."""

from collections.abc import Iterator, Sequence

import numpy as np

from cotrial.analysis.convergence.findings import MAIN, ConvergenceFindings
from cotrial.analysis.convergence.regressions import PERCENTILES
from cotrial.analysis.convergence.syntactic import sign_test
from cotrial.analysis.report.displays import number, p_value
from cotrial.responses import Row, where

_COUNTS = {
    "dialogues": ("Dialogues", 707),
    "positions": ("Substituted positions", 1918),
    "analysed_positions": ("Analysed positions", 1901),
    "rule_types": ("Rule types", 10_887),
    "eligible_rules": ("Eligible rules", 1405),
    "rules_in_primes": ("Eligible rules in the primes", 1138),
    "rows_per_model": ("Rows for each model", 39_222),
    "terms": ("TF-IDF terms", 6481),
}
# What it is; its fit, term and models; and the lowest and highest estimate.
_RANGES = [
    ("Actual − random", "primary", "actual-random", None, 0.706, 1.453),
    ("Actual − random, × frequency", "primary", "actual-random:frequency", None, -0.504, -0.231),
    ("Actual − human", "primary", "actual-human", "instruct", 0.398, 0.796),
    ("Actual − human", "primary", "actual-human", "base", -0.030, 0.240),
    ("Actual − human, × frequency", "primary", "actual-human:frequency", "instruct", -0.088, 0.121),
    ("Actual − human, × frequency", "primary", "actual-human:frequency", "base", -0.190, -0.052),
    ("Actual − human, given size", "target_size", "actual-human", "instruct", -0.081, 0.525),
    ("Actual − human, given size", "target_size", "actual-human", "base", 0.683, 0.922),
]
# What each pooled term is, and its published estimate.
POOLED_TERMS = {
    ("pooled_actual", "tuning"): ("Tuning, actual prime", 0.447),
    ("pooled_actual", "tuning:frequency"): ("Tuning × frequency", 0.153),
    ("pooled_prime_type", "tuning"): ("Tuning, unrelated prime", 0.743),
    ("pooled_prime_type", "actual-random"): ("Actual − random, base models", 1.177),
    ("pooled_prime_type", "tuning:actual-random"): ("Tuning × (actual − random)", -0.310),
    ("pooled_prime_type", "tuning:actual-random:frequency"): ("The same × frequency", 0.083),
    ("pooled_target_size", "target_size"): ("Response size, base models", 1.987),
    ("pooled_target_size", "tuning"): ("Tuning, given size", -0.505),
    ("pooled_target_size", "tuning:target_size"): ("Tuning × size", -0.212),
    ("pooled_common_support", "tuning"): ("Tuning, given size, common support", -0.423),
    ("pooled_common_support", "tuning:target_size"): ("Tuning × size, common support", -0.196),
}
_POOLED_ROWS = {
    "pooled_actual": ("Rows, pooled actual prime", 212_544),
    "pooled_prime_type": ("Rows, pooled with unrelated primes", 415_008),
    "pooled_common_support": ("Rows in the common support", 149_101),
}
_SIMILARITY = {"lexical": (-0.083, -0.036), "semantic": (-0.104, -0.018)}
_ADVERBS = {"lexical": "lexically", "semantic": "semantically"}


class Comparison:
    """Over the released models alone, whatever others were analysed beside them."""

    def __init__(self, findings: ConvergenceFindings) -> None:
        self._findings, self._tables = findings, findings.tables
        self._kinds = {each.name: each.kind for each in findings.released}
        self._pairs = {base.pair: (base.name, it.name) for base, it in findings.released_pairs}

    def numbers(self) -> list[Row]:
        rows = [
            {"quantity": what, "paper": paper, "ours": ours} for what, paper, ours in self._all()
        ]
        return [row for row in rows if row["ours"]]

    def conclusions(self) -> list[Row]:
        """An effect holds if it has the paper's sign and p < .05. Only a reliable effect of the
        other sign disagrees with the paper."""
        return [
            {"conclusion": claim, "paper": f"{paper} of {total}" if total > 1 else "yes"}
            | {"ours": _tally(found, total), "agrees": _agreement(found, paper, total)}
            for claim, paper, total, found in self._claims()
            if found
        ]

    def _all(self) -> Iterator[tuple[str, str, str]]:
        counts = self._findings.counts
        counts = counts | (
            {"terms": counts["terms_released"]} if "terms_released" in counts else {}
        )
        unlike = {"analysed_positions"} if "rule_types" not in counts else set()
        unlike |= set() if self._kinds else {"rows_per_model", "terms"}
        for key, (what, paper) in _COUNTS.items():
            if key in counts and key not in unlike:
                yield what, f"{paper:,}", f"{counts[key]:,}"
        for what, fit, term, kind, *published in _RANGES:
            found = [row["estimate"] for row in self._each(fit, term, kind)]
            yield f"{what}, {kind or 'all'} models", _span(published), _span(found)
        top = max(self._each("primary", "actual-human"), key=lambda r: r["estimate"], default=None)
        yield "Largest actual − human", "Llama-3.2-1B-Instruct", top["model"] if top else ""
        yield "Raw instruct − base, by pair", _span([0.022, 0.094]), _span(self._differences())
        if differences := self._differences():
            p = sign_test([{"difference": each} for each in differences])["p"]
            yield "Sign test, p", p_value(0.0078), p_value(p)
        for (fit, term), (what, estimate) in POOLED_TERMS.items():
            ours = _span([row["estimate"] for row in self._pooled(fit, term)])
            yield f"Pooled: {what[0].lower()}{what[1:]}", number(estimate, 3), ours
        diagnostics = where(self._tables.get("diagnostics", []), variant=MAIN)
        for fit, (what, paper) in _POOLED_ROWS.items():
            for row in where(diagnostics, fit=fit, model=self._findings.released_label):
                yield what, f"{paper:,}", f"{row['rows']:,}" if self._pairs else ""
        support = [r["share"] for r in self._tables.get("support", []) if r["model"] in self._kinds]
        yield "Share of responses in the common support", _span([0.332, 0.955]), _span(support)
        for measure, extremes in _SIMILARITY.items():
            found = [row["estimate"] for row in self._similarity(measure).values()]
            yield f"Human − model, {measure} similarity", _span(extremes), _span(found)
        if "rule_types" in counts and (tests := self._similarity("lexical")):
            yield "Similarity comparisons", "30,338", f"{sum(r['n'] for r in tests.values()):,}"

    def _claims(self) -> Iterator[tuple[str, int, int, list[int]]]:
        """The claim; of how many it is true in the paper, out of how many; and our cases, each 1
        if it holds, −1 if the opposite does, and otherwise 0."""
        for claim, paper, fit, term, kind, sign in (
            ("Models reuse the actual prime's rules more than an unrelated one's",
             16, "primary", "actual-random", None, 1),
            ("That difference is larger for rarer rules",
             16, "primary", "actual-random:frequency", None, -1),
            ("Instruct models reuse more than people",
             8, "primary", "actual-human", "instruct", 1),
            ("Base models reuse more than people",
             4, "primary", "actual-human", "base", 1),
            ("Given response size, base models reuse more than people",
             8, "target_size", "actual-human", "base", 1),
            ("Given response size, instruct models reuse more than people",
             5, "target_size", "actual-human", "instruct", 1),
            ("Base models favour rare rules more than people do",
             7, "primary", "actual-human:frequency", "base", -1),
            ("Instruct models favour common rules more than people do",
             4, "primary", "actual-human:frequency", "instruct", 1),
        ):  # fmt: skip
            yield claim, paper, 8 if kind else 16, _reliable(self._each(fit, term, kind), sign)
        yield (
            "In a pair, the instruct model reuses more",
            8,
            8,
            [int(np.sign(each)) for each in self._differences()],
        )
        for claim, fit, term in (
            ("Tuning raises total reuse", "actual", "tuning"),
            ("It does so more for common rules", "actual", "tuning:frequency"),
            ("Tuning raises overlap with unrelated primes", "prime_type", "tuning"),
            ("Tuning shrinks actual − random", "prime_type", "tuning:actual-random"),
            (
                "Tuning weakens its tilt to rare rules",
                "prime_type",
                "tuning:actual-random:frequency",
            ),
            ("Given response size, tuning lowers reuse", "target_size", "tuning"),
            ("It does so more for larger responses", "target_size", "tuning:target_size"),
            ("It does so in the common support too", "common_support", "tuning"),
        ):
            published = POOLED_TERMS[f"pooled_{fit}", term][1]
            yield claim, 1, 1, _reliable(self._pooled(f"pooled_{fit}", term), published)
        sized = [
            row
            for fit in ("pooled_target_size", "pooled_common_support")
            for percent in PERCENTILES
            for row in self._pooled(fit, f"tuning@p{percent}")
        ]
        yield "It does so at each percentile of size, in both fits", 6, 6, _reliable(sized, -1)
        for measure, pairs in (("lexical", 4), ("semantic", 8)):
            tests = self._similarity(measure)
            closer = _reliable(list(tests.values()), -1, "p_holm")
            yield f"Models are {_ADVERBS[measure]} closer to the prime than people", 16, 16, closer
            tuned = [
                int(np.sign(tests[base]["estimate"] - tests[instruct]["estimate"]))
                for base, instruct in self._pairs.values()
                if base in tests and instruct in tests
            ]
            yield f"In a pair, the instruct model is {_ADVERBS[measure]} closer", pairs, 8, tuned

    def _each(self, fit: str, term: str, kind: str | None = None) -> list[Row]:
        rows = where(self._tables.get("coefficients", []), fit=fit, term=term)
        kinds = (kind,) if kind else ("base", "instruct")
        return [row for row in rows if self._kinds.get(row["model"]) in kinds]

    def _pooled(self, fit: str, term: str) -> list[Row]:
        rows = self._tables.get("coefficients", []) if self._pairs else []
        return where(rows, fit=fit, term=term, model=self._findings.released_label)

    def _differences(self) -> list[float]:
        return [r["difference"] for r in self._tables.get("pairs", []) if r["pair"] in self._pairs]

    def _similarity(self, measure: str) -> dict[str, Row]:
        return {r["model"]: r for r in where(self._findings.released_similarity, measure=measure)}


def _reliable(rows: Sequence[Row], sign: float, p: str = "p") -> list[int]:
    return [int(np.sign(row["estimate"] * sign)) if row[p] < 0.05 else 0 for row in rows]


def _tally(cases: list[int], total: int) -> str:
    if total == 1:
        return {1: "yes", 0: "left open", -1: "the opposite"}[cases[0]]
    held = f"{cases.count(1)} of {len(cases)}"
    return f"{held}; {cases.count(-1)} the opposite" if -1 in cases else held


def _agreement(cases: list[int], paper: int, total: int) -> str:
    """Of a claim that holds for only some of the paper's models, it is not known which."""
    if paper == total and -1 in cases:
        return "no"
    comparable = paper == total or len(cases) == total
    return "yes" if comparable and cases.count(1) * total == paper * len(cases) else "left open"


def _span(values: Sequence[float]) -> str:
    ends = dict.fromkeys(number(end(values), 3) for end in (min, max) if values)
    return " to ".join(ends)
