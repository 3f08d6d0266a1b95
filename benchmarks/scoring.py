"""cotrial, minicons and lm-eval score the same categorization trials on SmolLM2-135M.

Each runs in a fresh process, with all cores, in float32, after loading and a warm-up. Controls are
off. cotrial starts from the schedule, scores every trial and, under `own`, works out the history.
The peers are handed its finished prompts and score the target trials only, at each of several
batch sizes, of which their best counts. Scores must agree within 1e-3.

Then `score` takes 2,000 and 20,000 whole sentences, in about the same memory.
"""

import argparse
import os
import random
import sys
import tempfile
import time
from importlib.metadata import version
from pathlib import Path

from measuring import in_fresh_process, peak_gb, runner_for

MODEL = "HuggingFaceTB/SmolLM2-135M"
SENTENCE_MODEL = "distilbert/distilgpt2"
_WORDS = (
    "the a old young man woman child dog ducks river house fed saw left found kept near behind "
    "under with and but slowly never often green small quiet morning bread letter window"
)
os.environ |= {"TRANSFORMERS_VERBOSITY": "error", "TQDM_DISABLE": "1"}


def with_cotrial(folder, layout, history, count, onednn):
    from cotrial.model_eval import kernels
    from cotrial.model_eval.procedure import ModelEpisode

    if not onednn:
        kernels.use_onednn = lambda network, pack: None
    runner, episodes = runner_for(MODEL, folder, "categorization", layout, count, history=history)
    episodes = [ModelEpisode(given.episode._replace(controls=())) for given in episodes]
    start = time.perf_counter()
    rows = runner.take(episodes, runner.measure(episodes))
    seconds = time.perf_counter() - start
    scores = [
        ((line["context"], option), logprob)
        for given, own in zip(episodes, rows, strict=True)
        for trial, line in zip(given.episode.trials, runner.trace(given, own), strict=True)
        for option, logprob in line["options"].items()
        if trial.role == "target"
    ]
    weights = sum(parameter.nbytes for parameter in runner.backend.model.network.parameters()) / 1e9
    return seconds, peak_gb(), weights, scores


def with_minicons(pairs, batch_size):
    import torch
    from minicons.scorer import IncrementalLMScorer

    scorer = IncrementalLMScorer(MODEL, "cpu", dtype=torch.float32)

    def score(pairs):
        # Sorted by length, as lm-eval does for itself, so that little is padding.
        ordered, scores = sorted(pairs, key=lambda pair: len(pair[0])), {}
        for first in range(0, len(ordered), batch_size):
            batch = ordered[first : first + batch_size]
            contexts, options = [c for c, _ in batch], [o.removeprefix(" ") for _, o in batch]
            found = scorer.conditional_score(contexts, options, reduction=lambda x: x.sum().item())
            scores.update(zip(batch, found, strict=True))
        return [scores[pair] for pair in pairs]

    return timed(score, pairs)


def with_lm_eval(pairs, batch_size):
    from lm_eval.api.instance import Instance
    from lm_eval.models.huggingface import HFLM

    model = HFLM(MODEL, device="cpu", dtype="float32", batch_size=batch_size)

    def score(pairs):
        requests = [Instance("loglikelihood", {}, pair, index) for index, pair in enumerate(pairs)]
        return [logprob for logprob, _ in model.loglikelihood(requests, disable_tqdm=True)]

    return timed(score, pairs)


def timed(score, pairs):
    score(pairs[:2])
    start = time.perf_counter()
    scores = score(pairs)
    return time.perf_counter() - start, peak_gb(), scores


def compare(folder, layout, history, count, target, batch_sizes):
    print(f"\n{layout}, {history} history, {count} episodes", flush=True)
    ours, peak, weights, scores = in_fresh_process(
        with_cotrial, folder, layout, history, count, True
    )
    plain = in_fresh_process(with_cotrial, folder, layout, history, count, False)[0]
    print(
        f"  cotrial                 {ours:7.2f} s  {peak:5.2f} GB, of which {weights:.2f} weights"
    )
    print(f"  cotrial without oneDNN  {plain:7.2f} s", flush=True)
    pairs, expected = map(list, zip(*scores, strict=True))
    fastest, agreed = float("inf"), True
    for name, peer in (("minicons", with_minicons), ("lm-eval", with_lm_eval)):
        for size in batch_sizes:
            seconds, memory, found = in_fresh_process(peer, pairs, size)
            gap = max(abs(one - other) for one, other in zip(expected, found, strict=True))
            label = f"{name}, batch {size}"
            print(f"  {label:23} {seconds:7.2f} s  {memory:5.2f} GB, gap {gap:.0e}", flush=True)
            fastest, agreed = min(fastest, seconds), agreed and gap < 1e-3
    met = agreed and fastest / ours >= target and peak < weights + 2
    print(
        f"  {fastest / ours:.1f}× the faster peer ({fastest / plain:.1f}× without oneDNN). "
        f"Target {target}×, equal scores, under {weights + 2:.2f} GB: {'met' if met else 'MISSED'}"
    )
    return met


def sentence_scores(peer, count):
    """CPU seconds, peak memory and scores, for sentences that share few prefixes."""
    import torch

    from cotrial import workflows

    words, draw = _WORDS.split(), random.Random(0)
    sentences = [" ".join(draw.choices(words, k=draw.randint(6, 14))) for _ in range(count)]
    if peer:
        from minicons.scorer import IncrementalLMScorer

        scorer = IncrementalLMScorer(SENTENCE_MODEL, "cpu", dtype=torch.float32)

    def score(texts):
        if not peer:
            return list(workflows.score(SENTENCE_MODEL, "", texts, device="cpu")["logprob"])
        batches = (texts[first : first + 32] for first in range(0, len(texts), 32))
        options = {"reduction": lambda x: x.sum().item(), "bos_token": True}
        return [value for batch in batches for value in scorer.sequence_score(batch, **options)]

    sentences.sort(key=len)  # So that little of the peer's work is padding.
    score(sentences[:2])
    start = time.process_time()
    scores = score(sentences)
    return time.process_time() - start, peak_gb(), scores


def compare_sentences(few, many):
    print(f"\nWhole sentences with `score`, on {SENTENCE_MODEL}", flush=True)
    ours, peak, scores = in_fresh_process(sentence_scores, False, few)
    theirs, _, expected = in_fresh_process(sentence_scores, True, few)
    gap = max(abs(one - other) for one, other in zip(scores, expected, strict=True))
    print(
        f"  {few:,}: {ours:.1f} CPU s, {peak:.2f} GB, {theirs / ours:.1f}× minicons, gap {gap:.0e}"
    )
    seconds, larger, _ = in_fresh_process(sentence_scores, False, many)
    print(f"  {many:,}: {seconds:.1f} CPU s, {larger:.2f} GB", flush=True)
    return gap < 1e-3 and larger < peak + 0.2


def main():
    from cotrial import workflows

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--words", type=int, default=6, help="in the blocked layout")
    parser.add_argument("--batch-sizes", type=int, nargs="+", default=[1, 8])
    options = parser.parse_args()
    names = ("cotrial", "minicons", "lm-eval", "torch", "transformers")
    print(", ".join(f"{name} {version(name)}" for name in names), f"on {os.cpu_count()} cores")
    with tempfile.TemporaryDirectory() as folder:
        workflows.init(folder)
        cases = [
            ("blocked", "correct", 4 * options.words, 4),
            ("blocked", "own", 4 * options.words, 3),
            ("interleaved", "correct", 1, 30),
        ]
        met = [compare(Path(folder), *case, options.batch_sizes) for case in cases]
    met.append(compare_sentences(2_000, 20_000))
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
