"""What a model is shown, and how its run is stored."""

import json
import re
import shutil
import subprocess
import sys
from collections import Counter

import pytest
from helpers.oracle import TOLERANCE, Oracle, traced
from helpers.studies import COTRIAL, configure, cotrial, run
from helpers.tiny_models import save_tiny_model

from cotrial import workflows
from cotrial.errors import CotrialError
from cotrial.model_eval.runs import library_versions

KEYS = ["task", "layout", "list", "episode", "position", "role"]


@pytest.mark.parametrize(("history", "column"), [("correct", "answer"), ("own", "response")])
def test_the_history_is_practice_and_earlier_trials_without_controls(study, tiny, history, column):
    scheduled = workflows.schedule(study, "categorization", "interleaved")
    practice = [
        f"{r['item']}: {r['answer']}" for r in scheduled if (r["list"], r["episode"]) == (1, 0)
    ]
    lines = traced(study, tiny(), task="categorization", layout="interleaved", history=history)
    assert any(line["response"] != line["answer"] for line in lines)
    for line in lines:
        earlier = [
            f"{other['item']}: {other[column]}"
            for other in lines
            if (other["list"], other["episode"]) == (line["list"], line["episode"])
            and other["position"] < line["position"]
            and other["role"] != "control"
        ]
        assert line["context"].split("\n\n")[1:] == [*practice, *earlier, f"{line['item']}:"]
        right = line["options"].pop(f" {line['answer']}")
        [wrong] = line["options"].values()
        assert (line["logprob"], line["margin"]) == (right, right - wrong)
        assert line["correct"] == (right > wrong)


def test_cloze_shows_the_ending_under_both_histories(study, tiny):
    options = {"task": "cloze", "layout": "blocked", "limit": 1}
    first, second, *_ = traced(study, tiny(), **options)
    stem = first["text"].removesuffix(" ___.")
    assert f"\n\n{stem} {first['item']}.\n\n" in second["context"]
    first, second, *_ = traced(study, tiny(), history="own", **options)
    assert (
        f"{stem} {first['response']}.\nOne possible ending: {first['item']}\n\n"
        in second["context"]
    )


def test_a_placeholder_hides_the_answers_and_keeps_the_exposure(study, tiny):
    options = {"layout": "blocked", "limit": 1, "history": "placeholder"}
    *_, last = lines = traced(study, tiny(), task="categorization", **options)
    shown = [line["item"] for line in lines if line["role"] != "control"][:-1]
    assert last["context"].split("\n\n")[1:-1] == [f"{word}: ..." for word in shown]
    first, second, *_ = traced(study, tiny(), task="cloze", **options)
    assert f" ....\nOne possible ending: {first['item']}\n\n" in second["context"]


def test_each_task_has_three_wordings_and_the_users_own(study, tiny):
    configure(study, categorization={"wordings": {"terse": {"plain": "{text} = {answer}"}}})
    lines = traced(study, tiny(), layout="blocked", limit=1, wording="all")
    Oracle(tiny()).check(lines)
    firsts = {(line["task"], line["context"]) for line in lines if line["position"] == 1}
    assert Counter(task for task, _ in firsts) == {"categorization": 4, "cloze": 3}
    assert any(re.fullmatch(r"Classify each .*\n\n\w+ =", context) for _, context in firsts)
    wordings = set(workflows.responses(study)["wording"])
    assert wordings == {"default", "labelled", "question", "terse"}


def test_a_stored_score_stays_with_its_label(study, tiny):
    configure(study, tasks=["categorization"], categorization={"prompt": {"instruction": "Sort."}})
    before = traced(study, tiny(), limit=1)
    configure(study, categorization={"categories": ["nonliving", "living"]})
    assert traced(study, tiny(), limit=1) == before


def test_a_whole_run_has_one_row_for_each_scheduled_trial(study, tiny):
    run(study, tiny())
    scheduled = [row for row in workflows.schedule(study) if row["role"] != "practice"]
    columns = [*KEYS, "item", "text", "schedule"]
    stored = workflows.responses(study)[columns].to_numpy().tolist()
    assert sorted(stored) == sorted([row[column] for column in columns] for row in scheduled)


@pytest.mark.slow
def test_an_interrupted_run_resumes_with_the_same_results(study, tiny, monkeypatch, tmp_path):
    run(whole := shutil.copytree(study, tmp_path / "whole"), tiny(), history="own")
    monkeypatch.setattr("cotrial.model_eval.sweep.UNIT_TOKENS", 400)

    def interrupt(_, done, total):
        if done > total / 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(study, tiny(), history="own", progress=interrupt)
    summaries = run(study, tiny(), history="own")
    assert 0 < sum(s.scored for s in summaries) < sum(s.episodes for s in summaries)
    resumed, expected = workflows.responses(study), workflows.responses(whole)
    assert resumed[[*KEYS, "response"]].equals(expected[[*KEYS, "response"]])
    assert list(resumed["logprob"]) == pytest.approx(list(expected["logprob"]), abs=TOLERANCE)


@pytest.mark.slow
def test_two_runs_at_once_double_nothing(study, tiny):
    command = [COTRIAL, "run", study, "--model", tiny(), "--tuning", "base", "--layout", "blocked"]
    processes = [subprocess.Popen([*command, *limit]) for limit in (["--limit", "5"], [])]
    assert [process.wait() for process in processes] == [0, 0]
    assert len(workflows.responses(study)) == len(workflows.schedule(study, layout="blocked"))


def test_repeating_a_finished_run_does_not_import_torch(study, tiny):
    run(study, tiny(), limit=1)
    script = (
        "import sys; from cotrial import workflows;"
        "done = workflows.run(sys.argv[1], sys.argv[2:], tuning='base', limit=1);"
        "print(sum(each.scored for each in done), 'torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script, study, tiny()]) == b"0 False\n"


@pytest.mark.slow
def test_any_change_that_decides_the_scores_starts_a_new_run(study, tmp_path, monkeypatch):
    model = tmp_path / "model"
    save_tiny_model(model, "llama")

    def is_new(**options):
        [summary] = run(study, model, task="categorization", layout="blocked", limit=1, **options)
        return summary.scored == 1

    assert is_new()
    assert not is_new()
    assert is_new(history="own")
    assert is_new(format="chat")
    assert is_new(dtype="float16")
    assert is_new(tuning="instruct", format="plain")
    configure(study, title="Another title", cloze={"lags": [1]})
    assert not is_new()
    configure(study, seed=2)
    assert is_new()
    prompt = {"instruction": "Sort these.", "plain": "{text} is {answer}", "chat": "{text}"}
    configure(study, categorization={"prompt": prompt})
    assert is_new()
    save_tiny_model(model, "llama", seed=1)
    assert is_new()
    monkeypatch.setitem(library_versions(), "torch", "99")
    assert is_new()


@pytest.mark.slow
def test_a_run_records_its_provenance(study):
    model = "HuggingFaceTB/SmolLM2-135M"
    done = cotrial(
        "run", study, "--model", model, "--task", "cloze", "--layout", "blocked", "--limit", 1
    )
    assert "100%" in done.stderr
    [path] = study.glob("data/runs/*/run.json")
    record = json.loads(path.read_text())
    assert len(record["revision"]) == 40
    expected = {"model": model, "tuning": "base", "format": "plain", "dtype": "float32"}
    assert expected.items() <= record.items()
    assert record["schedule"] == workflows.schedule(study, "cloze", "blocked")[0]["schedule"]
    assert {"torch", "transformers", "cotrial"} <= record["libraries"].keys()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"task": "stroop"}, "no task 'stroop'"),
        ({"layout": "block"}, "Did you mean 'blocked'"),
        ({"history": "mine"}, "no history 'mine'"),
        ({"wording": "questoin"}, "Did you mean 'question'"),
        ({"lags": [9]}, "no lag 9"),
        ({"history": "participants"}, "needs the interleaved layout, and people"),
        ({"limit": 0}, "at least 1"),
        ({"list_number": 9}, "no list 9"),
        ({"device": "cuda:99"}, "no device 'cuda:99'"),
    ],
)
def test_a_mistaken_option_is_named(study, tiny, options, message):
    with pytest.raises(CotrialError, match=message):
        run(study, tiny(), **options)


def test_a_model_that_cannot_be_used_is_named(study, tiny, tmp_path):
    with pytest.raises(CotrialError, match="is not a folder"):
        run(study, tmp_path / "nowhere")
    with pytest.raises(CotrialError, match="safetensors"):
        run(study, tmp_path)
    with pytest.raises(CotrialError, match="no chat template"):
        run(study, tiny(template=None), tuning="instruct")
    cut = shutil.copytree(tiny(), tmp_path / "cut")
    (cut / "model.safetensors").write_bytes(b"half a download")
    with pytest.raises(CotrialError, match="Cannot load"):
        run(study, cut)


def test_a_checkpoints_own_code_is_not_run_unasked(study, tiny, tmp_path):
    folder = shutil.copytree(tiny(), tmp_path / "custom")
    config = {"model_type": "custom", "auto_map": {"AutoConfig": "custom.Config"}}
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "custom.py").write_text("raise SystemExit('the code ran')")
    with pytest.raises(CotrialError, match="--trust-remote-code"):
        run(study, folder)
