"""The dialogue study's three slow parts, each against its peer, on DailyDialog.

Usage: dialogue.py PARSER SPACY   (a benepar folder, and a spaCy pipeline's folder or package)

Parsing and generation are timed after loading. Everyone has all the cores, though glmer can use
only one, so our fits are timed on one too. It needs ../shared/data, and R with lme4.
"""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from measuring import in_fresh_process, verdict

ROOT = Path(__file__).parents[1]
DATA = ROOT.parent / "shared" / "data" / "dailydialog"
MODEL = "HuggingFaceTB/SmolLM2-135M"
PARSED_TURNS, DIALOGUES, PEER_DIALOGUES = 2000, 120, 20
GLMER = """
a <- commandArgs(TRUE); suppressMessages(library(lme4)); table <- read.csv(a[1])
seconds <- system.time(found <- coef(summary(glmer(
  y ~ (actual + human) * frequency + prime_size + (1 | position) + (1 | rule), table, binomial,
  glmerControl("bobyqa", optCtrl = list(maxfun = 2e5))))))[["elapsed"]]
cat(seconds, found["actual", 1])
"""


def study():
    from cotrial.stimuli.dialogues.formats import read_corpus
    from cotrial.stimuli.dialogues.generations import find_generations, gathered, read_generations

    corpus = read_corpus(DATA / "dialogues_validation.txt")
    models = [read_generations(*each, corpus) for each in find_generations(DATA / "generations")]
    return corpus, gathered(corpus, models, [])


def parsing(parser, pipeline):
    """The turns are distinct, so the peer repeats none."""
    from cotrial.analysis.convergence.findings import parsed_texts
    from cotrial.model_eval.dialogue.parsing import TurnParser
    from cotrial.model_eval.dialogue.sentences import find_pipeline

    distinct = sorted({" ".join(text.split()) for text in parsed_texts(*study())} - {""})
    texts = random.Random(1).sample(distinct, PARSED_TURNS)
    with tempfile.TemporaryDirectory() as cache:
        turns = TurnParser(parser, pipeline, Path(cache), "cpu")
        turns.parse(["Warm up."])
        start = time.perf_counter()
        ours = turns.parse(texts)
        seconds = time.perf_counter() - start
    script = ROOT / "tests" / "helpers" / "stock_benepar.py"
    printed = subprocess.check_output(
        [sys.executable, script, "parse", parser, find_pipeline(pipeline)],
        input=json.dumps(texts).encode(),
        env=os.environ | {"PYTHONPATH": str(Path(sys.prefix) / "transformers4")},
    )
    stock = json.loads(printed)
    same = sum(
        [tree.replace("\\ )", "\\)") for tree in ours[text].trees] == trees
        for text, trees in zip(texts, stock["trees"], strict=True)
    )
    return seconds, stock["seconds"], same


def substitution(dialogues):
    """top-k is 1, so that the peer's turns can be compared."""
    from cotrial.model_eval.catalog import resolve
    from cotrial.model_eval.dialogue.substitution import Substitution
    from cotrial.model_eval.loading import LanguageModel
    from cotrial.stimuli.dialogues.protocol import Sampling
    from cotrial.stimuli.settings import ModelChoice

    model = LanguageModel(resolve(ModelChoice(id=MODEL), Path()), "cpu")
    return Substitution(model, study()[0].first(dialogues), Sampling(top_k=1))


def our_turns():
    ours = substitution(DIALOGUES)
    ours.model.network  # noqa: B018
    start = time.perf_counter()
    turns = {each[:2]: each.text for each in ours.take(ours.measure(list(ours.corpus.dialogues)))}
    return (time.perf_counter() - start) / len(turns), turns


def pipeline_turns(stop_at_tag):
    """On every sixth of our dialogues."""
    import torch
    from transformers import pipeline

    from cotrial.stimuli.dialogues.protocol import cleaned

    ours, turns = substitution(DIALOGUES), {}
    peer = pipeline("text-generation", MODEL, dtype=torch.float32, device="cpu")
    options = {"do_sample": True, "top_k": 1, "max_new_tokens": 40, "return_full_text": False}
    if stop_at_tag:
        options |= {"stop_strings": ["</assistant>", "</user>"], "tokenizer": peer.tokenizer}
    start = time.perf_counter()
    for dialogue, numbers in list(ours.corpus.turns_to_answer.items())[
        :: DIALOGUES // PEER_DIALOGUES
    ]:
        own = {}
        for turn in numbers:
            raw = peer(ours.prompt(dialogue, turn, own), **options)[0]["generated_text"]
            own[turn] = turns[dialogue, turn] = cleaned(raw)
    return (time.perf_counter() - start) / len(turns), turns


def our_fits(cores):
    """From the file of trees to the paper's 32 per-model and 4 pooled fits, and the human ones."""
    os.environ["LOKY_MAX_CPU_COUNT"] = str(cores)
    from cotrial.analysis.convergence.findings import ConvergenceFindings
    from cotrial.progress import silent
    from cotrial.stimuli.dialogues.trees import read_trees

    findings, start = ConvergenceFindings(*study(), 42), time.perf_counter()
    findings.add_syntax(read_trees(DATA / "standin-trees.jsonl.gz"), 0, silent, checks=False)
    rows = findings.tables["coefficients"]
    found = {r["model"]: r for r in rows if (r["fit"], r["term"]) == ("primary", "actual-random")}
    return time.perf_counter() - start, found


def glmer_fits():
    from cotrial.analysis.convergence.reuse import Reuse
    from cotrial.analysis.convergence.syntactic import PrimeConditions
    from cotrial.stimuli.dialogues.trees import read_trees

    reuse = Reuse(*study(), read_trees(DATA / "standin-trees.jsonl.gz"))
    seconds, found = 0, {}
    for regression in list(PrimeConditions(reuse, 42).per_model())[1:3]:
        with tempfile.TemporaryDirectory() as folder:
            regression.rows.to_csv(path := Path(folder) / "rows.csv")
            printed = subprocess.check_output(["Rscript", "-e", GLMER, path], text=True)
        elapsed, found[regression.model] = map(float, printed.split())
        seconds += elapsed
    return seconds, found


def main(parser, pipeline):
    os.environ |= {"TRANSFORMERS_VERBOSITY": "error", "HF_HUB_DISABLE_PROGRESS_BARS": "1"}
    ours, stock, same = in_fresh_process(parsing, parser, pipeline)
    print(f"Parsing {PARSED_TURNS} turns: {ours:.1f} s; benepar {stock:.1f} s, {stock / ours:.1f}×")
    print(f"  {same} have the same trees", flush=True)
    targets = {"parsing 2×, with the same trees": stock / ours >= 2 and same == PARSED_TURNS}

    ours, turns = in_fresh_process(our_turns)
    print(f"Generating: {ours:.3f} s a turn")
    for name, stop_at_tag in (("pipeline", False), ("pipeline that stops at a tag", True)):
        peer, theirs = in_fresh_process(pipeline_turns, stop_at_tag)
        same = sum(turns[position] == text for position, text in theirs.items())
        print(f"  {name}: {peer:.3f} s, {peer / ours:.1f}×; {same} of {len(theirs)} turns the same")
        targets[f"generation 4× a {name}"] = peer / ours >= 4 and same == len(theirs)

    (single, found), (spread, _) = (in_fresh_process(our_fits, n) for n in (1, os.cpu_count()))
    peer, theirs = in_fresh_process(glmer_fits)
    gap = max(abs(found[m]["estimate"] - value) / found[m]["se"] for m, value in theirs.items())
    print(f"All fits: {single:.1f} s on one core, {spread:.1f} s on {os.cpu_count()}")
    print(f"  glmer, two primary fits: {peer:.1f} s, gap {gap:.0e} SE")
    targets["all fits in less than two of glmer's"] = single < peer and gap < 0.01
    verdict(targets)


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) == 3 else sys.exit(__doc__)
