"""The whole dialogue analysis, from turns, trees and embeddings to the report's tables."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from cotrial.analysis.convergence import excess, similarity, syntactic
from cotrial.analysis.convergence.examples import Example, most_reused
from cotrial.analysis.convergence.regressions import ReuseRegression
from cotrial.analysis.convergence.reuse import Reuse, unrelated_primes
from cotrial.analysis.convergence.style import style_means
from cotrial.analysis.convergence.syntactic import Pair, PrimeConditions
from cotrial.analysis.inference.workers import results_of
from cotrial.errors import CotrialError
from cotrial.progress import Progress
from cotrial.responses import Row
from cotrial.stimuli.dialogues.corpus import HUMAN, POOLED, Corpus, Position, Responder, collapsed
from cotrial.stimuli.dialogues.released import CORPUS_HASH, GENERATIONS
from cotrial.stimuli.dialogues.repair import repaired
from cotrial.stimuli.dialogues.trees import Parse

POOLED_RELEASED = "pooled_released"
MAIN, REPAIRED, WITHOUT_ECHOES = "main", "repaired", "without echoes"
MAX_POOLED_ROWS = 8_000_000
_SPREAD_FROM_ROWS = 1_000_000  # Over all fits.

_Job = tuple[str, ReuseRegression]  # With the variant of the analysis that it belongs to.


@dataclass
class ConvergenceFindings:
    """Each `add_` method fills in the tables of its measure, and notes what it had to leave out."""

    corpus: Corpus
    responders: Sequence[Responder]
    seed: int
    counts: dict[str, Any] = field(default_factory=dict)
    tables: dict[str, list[Row]] = field(default_factory=dict)
    examples: list[Example] = field(default_factory=list)  # One for each row of `rules`.
    left_out: list[str] = field(default_factory=list)
    released_similarity: list[Row] = field(default_factory=list)

    def __post_init__(self) -> None:
        corpus, self._positions = self.corpus, self.corpus.positions
        self._require_two_dialogues("")
        self.models = [each for each in self.responders if each.name != HUMAN]
        self.has_human = len(self.models) < len(self.responders)
        self.pairs = syntactic.pairs_of(self.responders)
        self.is_papers_corpus = corpus.hash == CORPUS_HASH and self.has_human
        self.released = [
            each
            for each in self.models
            if self.is_papers_corpus and each.name in GENERATIONS and not each.settings
        ]
        self.tables["models"] = [
            {"model": each.name, "kind": each.kind, "pair": each.pair}
            | {"responses": len(each.responses)}
            | {"blank": sum(not text.strip() for text in each.responses.values())}
            | dict(each.settings, model=each.name, checkpoint=each.settings.get("model"))
            for each in self.responders
        ]
        self.counts |= {
            "dialogues": len(corpus.dialogues),
            "dialogues_left_out": corpus.left_out,
            "positions": len(corpus.positions),
            "speakers": corpus.responding_speakers(),
            "analysed_positions": len(corpus.positions),
            "models": len(self.models),
            "pairs": len(self.pairs),
            "blank_responses": sum(row["blank"] for row in self.tables["models"]),
        }
        human = self.responders[0].responses.keys() if self.has_human else set()
        self._alone = [each.name for each in self.models if human.isdisjoint(each.responses)]
        if self.has_human and self._alone:
            self.left_out.append(
                f"The comparison of {', '.join(self._alone)} with people, who answered other turns."
            )
        if not self.has_human:
            self.left_out.append(
                "Every comparison with people: the corpus holds no human response at these "
                "positions. Responses are set against unrelated primes only."
            )
        if not self.models:
            self.left_out.append("Every comparison with models: there are no models' turns.")

    def add_syntax(
        self, parses: Mapping[str, Parse], draws: int, progress: Progress, checks: bool = True
    ) -> None:
        """Call it before `add_similarity`, which then keeps to the positions analysed here.
        Without `checks`, only the paper's own fits are made."""
        reuse = Reuse(self.corpus, self.responders, parses)
        self._positions = reuse.positions
        self._require_two_dialogues(" whose primes have an eligible rule")
        main = PrimeConditions(reuse, self.seed)
        self._count(reuse, main)
        self.tables["rates"] = main.rates()
        unpaired = [each.name for each in self.models if not each.pair]
        if unpaired and len(self.models) > 1:
            self.left_out.append(
                f"From the pooled fits, for want of a base or instruct partner: "
                f"{', '.join(unpaired)}. Declare a pair with --pair BASE,INSTRUCT."
            )
        pooled_rows = 4 * len(self.pairs) * reuse.primes.present.nnz
        if pooled_rows > MAX_POOLED_ROWS:
            raise CotrialError(
                f"A pooled fit would have {pooled_rows:,} rows, and the limit is "
                f"{MAX_POOLED_ROWS:,}. Use fewer dialogues, with --limit, or fewer models."
            )
        if self.pairs:
            self.tables["pairs"] = main.pair_rates(self.pairs)
            self.counts["sign_test"] = syntactic.sign_test(self.tables["pairs"])
        variants = dict(self._variants(main, parses, draws)) if checks else {}
        self._fit(main, variants, progress)
        if checks:
            self.tables["trends"], self.tables["trend_slopes"] = excess.trends(reuse)
            shown = list(most_reused(reuse))
            self.tables["rules"] = [row for row, _ in shown]
            self.examples = [example for _, example in shown]

    def add_lexical(self) -> None:
        vectors = similarity.tfidf(similarity.compared_texts(self.corpus, self.responders))
        if vectors is None:
            self.left_out.append("Lexical similarity: no word occurs in two turns.")
            return
        self.counts["terms"] = vectors.matrix.shape[1]
        own = vectors
        if 0 < len(self.released) < len(self.models):  # Other models change the weights.
            texts = similarity.compared_texts(self.corpus, self._papers_responders())
            own = similarity.tfidf(texts) or vectors
        self.counts |= {"terms_released": own.matrix.shape[1]} if own is not vectors else {}
        self.add_similarity("lexical", vectors, own)

    def add_similarity(
        self, measure: str, vectors: similarity.Vectors, released: similarity.Vectors | None = None
    ) -> None:
        positions = self._positions

        def unrelated(responder: Responder) -> Iterator[tuple[Position, Position]]:
            drawn = unrelated_primes(positions, self.seed, responder.responses)
            pairs = zip(positions, map(positions.__getitem__, drawn), strict=True)
            return (pair for pair in pairs if pair[0] in responder.responses)

        tests = partial(similarity.similarity_tests, measure, corpus=self.corpus)
        rows = tests(vectors, responders=self.responders, unrelated=unrelated)
        main = "human-model" if len(self._alone) < len(self.models) else "actual-random"
        for name, contrast in (("similarity", main), ("similarity_unrelated", "actual-random")):
            self.tables.setdefault(name, []).extend(r for r in rows if r["contrast"] == contrast)
        if self.released:
            papers = self._papers_responders()
            rows = tests(released or vectors, responders=papers, unrelated=unrelated)
            self.released_similarity += [row for row in rows if row["contrast"] == main]

    def add_style(self) -> None:
        self.tables["style"] = style_means(self.corpus, self.responders)

    @property
    def released_pairs(self) -> list[Pair]:
        return [pair for pair in self.pairs if all(each in self.released for each in pair)]

    @property
    def released_label(self) -> str:
        """The `model` of the pooled fits that are over the paper's pairs alone."""
        return POOLED_RELEASED if 0 < len(self.released_pairs) < len(self.pairs) else POOLED

    def _papers_responders(self) -> list[Responder]:
        return [self.responders[0], *self.released]

    def _require_two_dialogues(self, which: str) -> None:
        if len({position.dialogue for position in self._positions}) < 2:
            raise CotrialError(
                f"{self.corpus.name} needs at least two dialogues{which}, since unrelated primes "
                "come from another dialogue."
            )

    def _count(self, reuse: Reuse, main: PrimeConditions) -> None:
        grammar = reuse.grammar
        turns = [(HUMAN, self.corpus.human_turns()), *((m.name, m.responses) for m in self.models)]
        self.tables["unparsed"] = [
            {"model": name, **position._asdict(), "problem": problem, "text": text}
            for name, texts in turns
            for position, text in texts.items()
            if (problem := grammar.problem(text))
        ]
        unparsed = Counter(row["model"] for row in self.tables["unparsed"])
        for row in self.tables["models"]:
            row["unparsed"] = unparsed[row["model"]]
        self.counts |= {
            "analysed_positions": len(reuse.positions),
            "rule_types": grammar.type_count,
            "eligible_rules": len(grammar.names),
            "rules_in_primes": len(set(reuse.primes.present.indices)),
            "rows_per_model": max((len(each.rows) for each in main.per_model()), default=0),
            "unparsed_turns": unparsed.total(),
        }

    def _variants(
        self, main: PrimeConditions, parses: Mapping[str, Parse], draws: int
    ) -> Iterator[tuple[str, PrimeConditions]]:
        reuse = main.reuse
        yield WITHOUT_ECHOES, PrimeConditions(reuse, self.seed, without_echoes=True)
        texts = {collapsed(text) for text in parsed_texts(self.corpus, self.responders)}
        changed = {mended for text in texts & parses.keys() if (mended := repaired(text)) != text}
        if not changed:
            self.left_out.append("The punctuation repair: it changes no turn.")
        elif lacking := changed - parses.keys():
            self.left_out.append(
                f"The punctuation repair: the file of trees lacks {len(lacking):,} repaired turns. "
                "It needs a run with --parser."
            )
        else:
            mended_reuse = Reuse(self.corpus, self.responders, parses, repaired)
            if len(set(mended_reuse.dialogues)) > 1:
                yield REPAIRED, PrimeConditions(mended_reuse, self.seed, like=main)
        for draw in range(1, draws + 1):
            yield f"draw {draw}", PrimeConditions(reuse, self.seed + draw)

    def _jobs(self, main: PrimeConditions, variants: dict[str, PrimeConditions]) -> Iterator[_Job]:
        """Lazily, since each holds its rows."""
        suites = {POOLED: self.pairs, self.released_label: self.released_pairs or self.pairs}
        for label, pairs in suites.items() if self.pairs else ():
            *sized, responses = (pooled := main.pooled(pairs, label)).target_size()
            if label == POOLED:
                self.tables["support"] = syntactic.retention(pairs, responses)
            yield from ((MAIN, r) for r in (pooled.total(), main.prime_type(pairs, label), *sized))
        yield from ((MAIN, each) for each in main.per_model())
        yield from ((MAIN, each) for each in main.per_model(target_size=True))
        while variants:
            variant = next(iter(variants))
            conditions = variants.pop(variant)
            if self.pairs:
                yield variant, conditions.prime_type(self.pairs)
            if self.pairs and variant in (REPAIRED, WITHOUT_ECHOES):
                pooled = conditions.pooled(self.pairs)
                yield from ((variant, pooled.total()), (variant, pooled.target_size()[0]))
            yield from ((variant, each) for each in conditions.per_model())

    def _fit(
        self, main: PrimeConditions, variants: dict[str, PrimeConditions], progress: Progress
    ) -> None:
        suites = bool(self.pairs) * len({POOLED, self.released_label})
        heavy = sum(name in variants for name in (REPAIRED, WITHOUT_ECHOES))
        total = len(self.responders) * (2 + len(variants)) + 4 * suites
        total += bool(self.pairs) * (len(variants) + 2 * heavy)
        spread = total * self.counts["rows_per_model"] > _SPREAD_FROM_ROWS
        jobs = (partial(_labelled, *job) for job in self._jobs(main, variants))
        self.tables |= {"coefficients": [], "diagnostics": [], "checks": []}
        progress("Fitting", 0, total)
        for done, (variant, rows, diagnostics) in enumerate(results_of(jobs, spread), 1):
            if variant == MAIN:
                self.tables["coefficients"] += rows
            else:
                self.tables["checks"] += [{"variant": variant} | row for row in rows]
            self.tables["diagnostics"].append({"variant": variant} | diagnostics)
            progress("Fitting", done, total)


def parsed_texts(corpus: Corpus, responders: Sequence[Responder]) -> list[str]:
    """Every turn that the syntactic analysis reads."""
    turns = [turn.text for turns in corpus.dialogues.values() for turn in turns]
    return turns + [text for each in responders for text in each.responses.values()]


def _labelled(variant: str, regression: ReuseRegression) -> tuple[str, list[Row], Row]:
    return variant, *regression()
