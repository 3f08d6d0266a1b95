"""The attention probe on SmolLM2-135M, against plain scoring and against stock transformers.

The peer makes an eager pass with `output_attentions` for each scored trial, starting from
finished token ids. It is timed on a random sample of the trials, and scaled up. Each runs in a
fresh process, after loading and a warm-up. Ratios must agree.
"""

import os
import tempfile
import time

import numpy as np
from measuring import in_fresh_process, peak_gb, runner_for, verdict

MODEL = "HuggingFaceTB/SmolLM2-135M"
CASES = {"categorization": 32, "cloze": 18}  # Blocked episodes: 8 words, and 6 targets.
SAMPLE = 60
os.environ |= {"TRANSFORMERS_VERBOSITY": "error", "TQDM_DISABLE": "1"}


def with_cotrial(folder, task, watch):
    from cotrial.model_eval.backends.tree.scoring import Scorer
    from cotrial.model_eval.runs import unpacked

    runner, episodes = runner_for(MODEL, folder, task, "blocked", CASES[task], watch=watch)
    asked, score = [], Scorer.score

    def noted(self, queries):
        asked.extend((query.context, query.watched) for query in queries)
        return score(self, queries)

    start = time.perf_counter()
    rows = runner.take(episodes, runner.measure(episodes))
    seconds, peak = time.perf_counter() - start, peak_gb()
    if watch:
        Scorer.score = noted
        runner.take(episodes, runner.measure(episodes))
    ratios = [unpacked(row["attention"]) for own in rows for row in own if "attention" in row]
    return seconds, peak, asked, ratios


def with_transformers(queries):
    import torch
    from transformers import AutoModelForCausalLM

    model = AutoModelForCausalLM.from_pretrained(
        MODEL, dtype=torch.float32, attn_implementation="eager"
    )

    @torch.inference_mode()
    def ratios(ids, places):
        layers = model(torch.tensor([ids]), output_attentions=True, logits_to_keep=1).attentions
        mass = torch.stack([layer[0, :, -1, places].sum(-1) for layer in layers])
        return (mass * len(ids) / max(len(places), 1)).numpy()

    ratios(*queries[0])
    times, found = [], []
    for ids, places in queries:
        start = time.perf_counter()
        found.append(ratios(ids, list(places)))
        times.append(time.perf_counter() - start)
    return times, found


def main(folder):
    from cotrial import workflows

    workflows.init(folder)
    targets = {}
    for task in CASES:
        plain, plain_peak, *_ = in_fresh_process(with_cotrial, folder, task, False)
        ours, peak, queries, ratios = in_fresh_process(with_cotrial, folder, task, True)
        watched = [number for number, (_, places) in enumerate(queries) if places]
        ours_at = dict(zip(watched, ratios, strict=True))
        sample = np.random.default_rng(1).choice(len(queries), SAMPLE, replace=False)
        times, found = in_fresh_process(with_transformers, [queries[n] for n in sample])
        pairs = [(ours_at[n], each) for n, each in zip(sample, found, strict=True) if n in ours_at]
        gap = max(np.abs(one - other).max() for one, other in pairs)
        every = np.mean(times) * len(queries)
        print(
            f"{task}: the probe {ours:.1f} s in {peak:.2f} GB, plain scoring {plain:.1f} s in "
            f"{plain_peak:.2f} GB.\n  A pass for each of {len(queries)} trials, of which "
            f"{len(watched)} are read: {every:.1f} s, {every / ours:.1f}×. Gap {gap:.0e}",
            flush=True,
        )
        targets[f"{task}: 8× a pass per scored trial"] = every >= 8 * ours and gap < 1e-2
        targets[f"{task}: 1.5× plain scoring"] = max(ours / plain, peak / plain_peak) <= 1.5
    verdict(targets)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(temporary)
