"""Models' acceptability judgments, through `run`, beside published figures and people's ratings.

    python benchmarks/judgments.py blimp FOLDER     # GPT-2 large on 6,700 pairs, and minicons
    python benchmarks/judgments.py lau FOLDER       # GPT-2 on 250 rated sentences

Each makes a study in FOLDER, and resumes it if it is there. `blimp` needs the `peers` extra.
"""

import argparse
import random
import subprocess
import sys
import time
from pathlib import Path

from measuring import SHARED, one_thread, verdict

one_thread()

import pandas as pd

from cotrial.model_eval.runs import read_runs

PUBLISHED_ACCURACY = 0.83  # GPT-2 large on all 67,000 pairs (Warstadt et al. 2020).
MAX_DIFFERENCE = 1e-3  # Nats, from minicons.
SETTINGS = """\
format_version = 1
title = "{title}"
stimuli_source = "{source}"
tasks = ["acceptability"]

[acceptability]
{section}
"""


def taken(folder, table, model, **settings):
    """A model's rows for a study of that table, in the isolated layout."""
    if not (folder / "study.toml").exists():
        folder.mkdir(parents=True, exist_ok=True)
        table.to_csv(folder / "items.csv", index=False)
        (folder / "study.toml").write_text(SETTINGS.format(**settings))
    command = ["run", str(folder), "--model", model, "--layout", "isolated"]
    cotrial = [sys.executable, "-c", "from cotrial.cli.app import main; main()"]
    subprocess.run([*cotrial, *command], check=True)
    [rows] = [rows for run, rows in read_runs(folder / "data" / "runs") if run["model"] == model]
    assert len(rows) == len(table)
    return pd.DataFrame(rows)


def blimp(folder, model, sample):
    pairs = pd.read_csv(SHARED / "judgments" / "blimp" / "pairs_first100.csv")
    table = pd.DataFrame(
        {
            "item": pairs.UID + "-" + pairs.pairID.astype(str),
            "UID": pairs.UID,
            "linguistics_term": pairs.linguistics_term,
            "text": pairs.sentence_good,
            "alternative": pairs.sentence_bad,
        }
    )
    rows = taken(
        folder,
        table,
        model,
        title="BLiMP",
        source="The first 100 pairs of each paradigm of BLiMP (Warstadt et al. 2020).",
        section='factors = ["linguistics_term"]\nresponse = "choice"\nask_models = false',
    )
    print(rows.groupby("linguistics_term").chose_text.agg(["size", "mean"]).round(3))
    by_paradigm = rows.groupby("uid").chose_text
    error = (by_paradigm.var() / by_paradigm.size()).sum() ** 0.5 / by_paradigm.ngroups
    print(
        f"{model}: {rows.chose_text.mean():.2%} of {len(rows):,} pairs (SE {error:.2%}, within "
        f"paradigms). Published for GPT-2 large: {PUBLISHED_ACCURACY:.1%}."
    )

    chosen = rows.iloc[sorted(random.Random(1).sample(range(len(rows)), sample))]
    # The peer reads the file's own sentences, so that a text changed on the way would show.
    original = table.set_index("item").loc[chosen["item"]]
    peer = minicons_scores(model, [*original.text, *original.alternative])
    own = [*chosen.logprob, *(chosen.logprob - chosen.margin)]
    largest = max(abs(one - other) for one, other in zip(own, peer, strict=True))
    print(f"The largest difference from minicons, over {len(own)} sentences: {largest:.1e} nats.")
    verdict({f"Within {MAX_DIFFERENCE} nats of minicons": largest <= MAX_DIFFERENCE})


def minicons_scores(model, sentences, batch_size=32):
    from minicons.scorer import IncrementalLMScorer

    scorer, scores = IncrementalLMScorer(model, "cpu"), {}
    ordered, started = sorted(sentences, key=len), time.process_time()
    for start in range(0, len(ordered), batch_size):
        batch = ordered[start : start + batch_size]
        sums = scorer.sequence_score(batch, lambda tokens: tokens.sum().item(), bos_token=True)
        scores.update(zip(batch, sums, strict=True))
    print(f"minicons took {time.process_time() - started:.0f} CPU seconds.")
    return [scores[sentence] for sentence in sentences]


def lau(folder, model):
    """Each sentence is an item, and is rated without and with the three sentences before it."""
    parts = []
    for setting in ("none", "real"):
        rated = pd.read_csv(SHARED / "judgments" / "lau2020" / f"context-{setting}-ratings.csv")
        context = rated.context.str.replace("\t", " ") if setting == "real" else ""
        columns = {"item": rated.ID, "setting": setting, "context": context, "text": rated.sentence}
        parts.append(pd.DataFrame(columns | {"mean_rating": rated["mean-ratings"]}))
    rows = taken(
        folder,
        pd.concat(parts),
        model,
        title="Sentences in context",
        source="The sentences and mean ratings of Lau et al. (2020).",
        section='factors = ["setting"]\nbetween = ["setting"]\nscale = 4',
    )
    rows["mean_rating"] = rows.mean_rating.astype(float)
    # The penalty for length of Wu et al. (2016), which Lau et al. call PenLP.
    rows["penalised_logprob"] = rows.logprob / ((5 + rows.tokens) / 6) ** 0.8
    measures = ["logprob", "logprob_per_token", "penalised_logprob", "expected_rating"]
    correlations = {
        f"context: {setting} (n = {len(own)})": own[measures].corrwith(own.mean_rating)
        for setting, own in rows.groupby("setting")
    }
    print(f"{model}: Pearson's r with the mean ratings\n{pd.DataFrame(correlations).round(3)}")
    ratings = rows.pivot(index="item", columns="setting", values="mean_rating")
    print(f"People without and with the context: r = {ratings.none.corr(ratings.real):.3f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", choices=["blimp", "lau"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model")
    parser.add_argument("--sample", type=int, default=300, help="Pairs for minicons.")
    given = parser.parse_args()
    if given.data == "blimp":
        blimp(given.folder, given.model or "openai-community/gpt2-large", given.sample)
    else:
        lau(given.folder, given.model or "openai-community/gpt2")
