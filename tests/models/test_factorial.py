"""Models take Latin squares: ratings, forced choices, lexical decisions and cloze norms."""

import csv
import json
import math
import shutil
from pathlib import Path

import pytest
from helpers.oracle import TOLERANCE, Oracle, traced
from helpers.studies import configure, cotrial, run

from cotrial import workflows
from cotrial.errors import CotrialError

EXAMPLE = Path(__file__).parents[2] / "examples" / "lexical-decision"
START = 0  # The tiny models' start token.
NOUNS = ("cat", "dog", "fox", "hen")
KEYS = ["layout", "list", "episode", "position", "item", "text"]


def made(folder, task, rows, **section):
    folder.mkdir(exist_ok=True)
    (folder / "study.toml").write_text(f'format_version = 1\ntitle = "T"\ntasks = ["{task}"]\n')
    write_table(folder / "items.csv", rows)
    configure(folder, **{task: {"items": "items.csv", "orders": 1, **section}})
    return folder


def write_table(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(dict.fromkeys(name for row in rows for name in row)))
        writer.writeheader()
        writer.writerows(rows)


def judgments(folder, response="rating", **section):
    """Two of its four items have a context. There is a catch item, and one for practice."""
    rows = [
        {"item": noun, "verb": verb, "text": f"The {noun} {verb} here.", "context": context}
        for noun, context in zip(NOUNS, ["It rains.", "", "Look out!", ""], strict=True)
        for verb in ("is", "are")
    ]
    expected = "low" if response == "rating" else "text"
    rows.append({"item": "catch", "role": "filler", "text": "Of a the.", "answer": expected})
    rows.append({"item": "first", "role": "practice", "text": "We try one."})
    if response == "choice":
        rows = [row | {"alternative": f"Not so {row['item']} at all."} for row in rows]
    return made(folder, "acceptability", rows, factors=["verb"], response=response, **section)


def episodes_of(lines):
    found = {}
    for line in lines:
        found.setdefault((line["layout"], line["list"], line["episode"]), []).append(line)
    return found.values()


def contexts_of(study):
    with (study / "items.csv").open(encoding="utf-8") as file:
        return {row["item"]: row["context"] for row in csv.DictReader(file)}


def after_start(oracle, before, text):
    """The log-probability of `text`, and its number of tokens."""
    read, whole = ([START, *oracle.ids(each, chat=True)] for each in (before, before + text))
    return oracle.logprob_from(len(read), whole), len(whole) - len(read)


def likeliest(line):
    return max(line["options"], key=line["options"].get).strip()


@pytest.mark.parametrize(
    ("tuning", "model"),
    [
        ("base", {}),
        ("base", {"wrap": "$A"}),  # As GPT-2's, this tokenizer adds no start token.
        ("instruct", {"style": "pieces"}),
        pytest.param("base", {"architecture": "bloom"}, marks=pytest.mark.slow),
    ],
)
@pytest.mark.parametrize("response", ["rating", "choice"])
def test_judgments_equal_the_oracle(tmp_path, tiny, response, tuning, model):
    study, oracle = judgments(tmp_path, response), Oracle(tiny(**model))
    lines, contexts = traced(study, tiny(**model), tuning), contexts_of(study)
    direct, asked = lines[::2], lines[1::2]
    assert len(direct) == 9 + 2 * 5
    oracle.check(asked, chat=tuning == "instruct")
    for episode in episodes_of(direct):
        read = ""
        for line in episode:
            context = contexts[line["item"]]
            space = " " if context else ""
            logprob, tokens = after_start(oracle, read + context, space + line["text"])
            assert line["logprob"] == pytest.approx(logprob, abs=TOLERANCE)
            assert line["logprob_per_token"] == pytest.approx(logprob / tokens, abs=TOLERANCE)
            if response == "choice":
                other, _ = after_start(oracle, read + context, space + line["alternative"])
                assert line["margin"] == pytest.approx(logprob - other, abs=TOLERANCE)
                assert line["chose_text"] == (logprob > other)
            read += f"{context}{space}{line['text']}\n"
    for line in asked:
        assert contexts[line["item"]] in line["context"]
        scores = list(line["options"].values())
        if response == "rating":
            weights = [math.exp(score) for score in scores]
            mean = sum(point * each for point, each in enumerate(weights, 1)) / sum(weights)
            assert line["expected_rating"] == pytest.approx(mean)
        else:
            place = 0 if f"1. {line['text']}" in line["context"] else 1
            assert line["asked_margin"] == scores[place] - scores[1 - place]


def test_an_isolated_sentence_gets_the_score_of_score(tmp_path, tiny):
    study, model = judgments(tmp_path, ask_models=False), tiny(wrap="$A")
    lines, contexts = traced(study, model, layout="isolated"), contexts_of(study)
    before, texts = [contexts[line["item"]] for line in lines], [[line["text"]] for line in lines]
    expected = workflows.score(str(model), before, texts, device="cpu")["logprob"]
    assert [line["logprob"] for line in lines] == pytest.approx(list(expected), abs=TOLERANCE)


@pytest.mark.parametrize("history", ["correct", "own", "placeholder"])
@pytest.mark.parametrize("response", ["rating", "choice"])
def test_with_no_right_answer_a_model_sees_its_own(tmp_path, tiny, response, history):
    lines = traced(judgments(tmp_path, response), tiny(), layout="interleaved", history=history)
    for episode in episodes_of(lines[1::2]):
        *earlier, last = episode
        _, *blocks, _ = last["context"].split("\n\n")  # No practice: it has no answer to teach.
        answers = ["..." if history == "placeholder" else likeliest(line) for line in earlier]
        assert [block.rpartition("Answer: ")[2] for block in blocks] == answers
        assert all(line["text"] in block for line, block in zip(earlier, blocks, strict=True))


def test_on_a_long_scale_one_does_not_stand_for_ten(tmp_path, tiny):
    _, asked = traced(judgments(tmp_path, scale=11), tiny(), layout="isolated", limit=1)
    oracle = Oracle(tiny())
    expected = {o: oracle.word_logprob(asked["context"], o) for o in asked["options"]}
    assert list(expected) == [f" {point}" for point in range(1, 12)]
    assert asked["options"] == pytest.approx(expected, abs=TOLERANCE)


def test_whatever_changes_the_requests_starts_a_new_run(tmp_path, tiny):
    study = judgments(tmp_path, ask_models=False, prompt={"instruction": "Rate it."})

    def is_new(**options):
        [summary] = run(study, tiny(), layout="isolated", limit=1, **options)
        return summary.scored == 1

    assert is_new()
    assert not is_new(history=["own", "placeholder"])  # An isolated trial has none.
    configure(study, acceptability={"ask_models": True})
    assert is_new()
    configure(study, acceptability={"scale": 5})
    assert is_new()
    configure(study, title="Another")
    assert not is_new()


def test_a_dry_run_counts_the_tokens_and_writes_nothing(tmp_path, tiny):
    study = judgments(tmp_path, "choice")
    [summary] = run(study, tiny(), layout="isolated", dry_run=True)
    assert (summary.left, summary.scored, (study / "data").exists()) == (9, 0, False)
    oracle, lines = Oracle(tiny()), traced(study, tiny(), layout="isolated")
    sequences = [oracle.ids(line["context"] + text) for line in lines for text in line["options"]]
    distinct = {tuple(ids[:end]) for ids in sequences for end in range(1, len(ids))}
    assert summary.tokens == pytest.approx(len(distinct), rel=0.3)


@pytest.mark.slow
def test_an_interrupted_run_resumes_with_the_same_results(tmp_path, tiny, monkeypatch):
    study, whole = judgments(tmp_path / "study"), judgments(tmp_path / "whole")
    expected = traced(whole, tiny())
    monkeypatch.setattr("cotrial.model_eval.sweep.UNIT_TOKENS", 100)

    def interrupt(_, done, total):
        if done > total / 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(study, tiny(), progress=interrupt)
    assert 0 < sum(each.left for each in run(study, tiny(), dry_run=True)) < 11
    assert_same(traced(study, tiny()), expected)
    stored = workflows.responses(study)
    assert len(stored) == len(stored.drop_duplicates(KEYS)) == 19
    assert stored["expected_rating"].between(1, 7).all()


def assert_same(lines, expected):
    for line, other in zip(lines, expected, strict=True):
        assert (line["run"], line["context"]) == (other["run"], other["context"])
        assert line["options"] == pytest.approx(other["options"], abs=TOLERANCE)


@pytest.mark.slow
def test_a_cluster_gives_the_same_judgments(tmp_path, tiny):
    from distributed import LocalCluster

    expected = traced(judgments(tmp_path / "here", "choice"), tiny())
    with LocalCluster(n_workers=1, threads_per_worker=1, dashboard_address=None) as cluster:
        study = judgments(tmp_path / "there", "choice")
        assert_same(traced(study, tiny(), scheduler=cluster.scheduler_address), expected)


def test_lexical_decision_runs_as_a_latin_square(tmp_path, tiny):
    study = shutil.copytree(EXAMPLE, tmp_path / "study")
    settings = (study / "study.toml").read_text(encoding="utf-8").splitlines()
    kept = [line for line in settings if not line.startswith(("lags", "exposures"))]
    (study / "study.toml").write_text("\n".join([*kept, 'factors = ["kind"]', "orders = 1"]))
    lines = traced(study, tiny())
    assert {line["layout"] for line in lines} == {"isolated", "interleaved"}
    Oracle(tiny()).check(lines)
    for *earlier, last in episodes_of(lines):
        assert all(f" {line['answer']}\n" in last["context"] for line in earlier)
        right = last["options"].pop(f" {last['answer']}")
        assert last["margin"] == right - max(last["options"].values())


@pytest.mark.parametrize("history", ["correct", "own"])
def test_cloze_norms_frames_with_and_without_targets(tmp_path, tiny, history):
    rows = [{"frame": f"The {noun} ate the ___.", "target": ""} for noun in NOUNS]
    rows[0]["target"] = rows[1]["target"] = "fish"
    lines = traced(made(tmp_path, "cloze", rows, factors=[]), tiny(), history=history)
    oracle = Oracle(tiny())
    oracle.check(lines)
    assert len(lines) == 8
    for line in lines:
        assert oracle.greedy_text(line["context"]).strip().startswith(line["response"])
        assert ("logprob" in line) == ("correct" in line) == bool(line["answer"])
    for *earlier, last in episodes_of(lines):
        shown = [(history == "correct" and line["answer"]) or line["response"] for line in earlier]
        stems = [line["text"].removesuffix(" ___.") for line in earlier]
        expected = [f"{stem} {word}." for stem, word in zip(stems, shown, strict=True)]
        assert last["context"].split("\n\n")[1:-1] == expected  # People see no ending here.


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"lags": [1]}, "--lag is for repetition priming, and acceptability is a Latin square"),
        ({"everything": True}, "--all is for repetition priming"),
        ({"history": "participants"}, "--history participants is for repetition priming"),
        ({"layout": "blocked"}, "no layout 'blocked'"),
        ({"limt": 1}, "Did you mean 'limit'"),
    ],
)
def test_what_a_latin_square_lacks_is_refused(tmp_path, tiny, options, message):
    with pytest.raises(CotrialError, match=message):
        run(judgments(tmp_path), tiny(), **options)


def test_a_latin_square_is_not_probed(tmp_path, tiny):
    with pytest.raises(CotrialError, match="Probing is for repetition priming"):
        workflows.probe("attention", judgments(tmp_path), [str(tiny())], tuning="base")


def test_beside_a_repetition_task_a_latin_square_gets_no_controls(study, tiny):
    configure(study, tasks=["categorization", "acceptability"])
    write_table(study / "items.csv", [{"text": f"A {noun} sat."} for noun in NOUNS])
    found = run(study, tiny(), everything=True, dry_run=True)
    kinds = [each.provenance.kind for each in found if each.provenance.task == "acceptability"]
    assert kinds == ["isolated-correct", "interleaved-correct"]
    assert {"attention", "remap", "ablate"} <= {each.provenance.kind for each in found}


def test_what_a_model_cannot_read_is_refused_before_any_work(tmp_path, tiny):
    study, narrow = judgments(tmp_path, ask_models=False), tiny(max_position_embeddings=30)
    with pytest.raises(CotrialError, match=r"reads 30\. Use another --layout"):
        run(study, narrow)
    assert not list(study.glob("data/runs/*/batch*"))
    write_table(study / "items.csv", [{"text": "A b.", "context": "so " * 40}, {"text": "C d."}])
    configure(study, acceptability={"factors": []})
    with pytest.raises(CotrialError, match="shorten the longest item"):
        run(study, narrow, layout="isolated")
    write_table(study / "items.csv", [{"text": "A b.", "context": "<|end|>"}, {"text": "C d."}])
    with pytest.raises(CotrialError, match="a control token"):
        run(study, tiny())


@pytest.mark.slow
def test_the_command_runs_the_template(tmp_path, tiny):
    cotrial("init", study := tmp_path / "study", "--template", "acceptability")
    options = "--tuning", "base", "--layout", "isolated", "--limit", 2
    done = cotrial("run", study, "--model", tiny(), *options)
    assert "acceptability, isolated: 2 episodes scored" in done.stdout
    [path] = study.glob("data/runs/*/run.json")
    assert json.loads(path.read_text())["example_prompt"].endswith("Answer:")
