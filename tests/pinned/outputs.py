"""A repetition study with every kind of data, and all that comes out of it.

After a change that is meant to move a result, pin it again:

    PYTHONPATH=tests python tests/pinned/outputs.py
"""

import csv
import hashlib
import json
import re
import sys
import tempfile
from pathlib import Path
from random import Random
from unittest import mock

from helpers.studies import configure, cotrial, short_study
from helpers.tiny_models import save_tiny_model
from helpers.visitors import Visitor, application, ids

from cotrial import workflows

PINNED = Path(__file__).with_name("outputs.json")
# These name the libraries' versions, or the time at which a model's files were written.
VOLATILE = {"run", "runs", "revision", "libraries", "minutes", "wording_version"}
KEPT_WHOLE = 60  # Rows. A longer table is pinned by a hash of its text and the sums of its numbers.


def serve(study):
    rng = Random(1)
    with application(study) as app:
        for number in range(6):
            with mock.patch("secrets.token_hex", return_value=f"{1000 * number:012x}"):
                visitor = Visitor(app, ids(number))
            visitor.start()
            for sequence in range(visitor.session["total"]):
                flags = {"lost_focus": True} if rng.random() < 0.03 else {}
                time = round(rng.lognormvariate(6.4, 0.2), 1)
                visitor.send(sequence, response=rng.choice("fj"), rt_ms=time, **flags)
            visitor.reload().submit("questions", **{"question-noticed": "Yes"}).submit("complete")


def fill(root):
    study = short_study(root / "study", words=12)
    for name, seed in (("base", 1), ("instruct", 2)):
        save_tiny_model(study / name, "llama", seed=seed)
    models = [{"id": str(study / name), "tuning": name} for name in ("base", "instruct")]
    configure(study, models=models, exclusions={"min_accuracy": 0})
    configure(study, probes={"heads": 2, "random_sets": 2})
    serve(study)
    rng = Random(2)
    rows = [
        f"s{subject},zq{word},{rng.randint(400, 900)},{int(rng.random() < 0.9)}"
        for subject in range(5)
        for word in rng.sample("abcdefgh" * 3, 24)
    ]
    (root / "lab.csv").write_text("\n".join(["subject,word,rt_ms,correct", *rows]))
    workflows.import_responses(study, root / "lab.csv", task="pleasantness")
    workflows.simulate(study, 8)
    workflows.run(study, list_number=1, everything=True, trace=root / "all.jsonl")
    for history in ("own", "participants"):
        options = {"layout": "interleaved", "list_number": 1, "trace": root / f"{history}.jsonl"}
        workflows.run(study, history=history, **options)
    return study


def digest(value):
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]


def cell(text):
    """A number is kept to six figures."""
    if re.fullmatch(r"-?\d+\.\d+(e[-+]\d+)?|-?\d+e-\d+", text):
        return float(f"{float(text):.6g}")
    return text


def table(path):
    with path.open(encoding="utf-8", newline="") as file:
        header, *lines = csv.reader(file)
    kept = [place for place, name in enumerate(header) if name not in VOLATILE]
    rows = [[cell(line[place]) for place in kept] for line in lines]
    rows.sort(key=lambda row: [each for each in row if isinstance(each, str)])
    if len(rows) <= KEPT_WHOLE:
        return [header, *rows]
    texts = [[each if isinstance(each, str) else None for each in row] for row in rows]
    columns = zip(*rows, strict=True)
    sums = [sum(abs(each) for each in own if isinstance(each, float)) for own in columns]
    return [header, [str(len(rows)), digest(texts)], [float(f"{each:.6g}") for each in sums]]


def outputs(root):
    study = fill(root)
    found = {"schedule": [[digest(cotrial("schedule", study).stdout)]]}
    found["hashes"] = [[each.hash] for each in workflows.check(study).schedules]
    found["frozen"] = [[path.name] for path in sorted(study.glob("data/schedules/*"))]
    for trace in sorted(root.glob("*.jsonl")):
        lines = map(json.loads, trace.read_text(encoding="utf-8").splitlines())
        prompts = sorted(
            [line["context"], line["token_ids"], list(line["options"])] for line in lines
        )
        found[f"prompts {trace.stem}"] = [[str(len(prompts)), digest(prompts)]]
    yoked = (json.loads(path.read_bytes())["trials"] for path in study.glob("data/*/*/yoked/*/*"))
    found["yoked"] = [sorted(yoked)]
    workflows.export(study, root / "out", xlsx=False)
    workflows.report(study)
    for path in sorted([*root.glob("out/data/*.csv"), *study.glob("report/*.csv")]):
        found[path.name] = table(path)
    found["report"] = [sorted(path.name for path in (study / "report").glob("[!.]*"))]
    return found


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        tables = (
            f"{json.dumps(name)}: [\n" + ",\n".join(map(json.dumps, rows)) + "\n]"
            for name, rows in outputs(Path(folder)).items()
        )
        Path(*sys.argv[1:] or [PINNED]).write_text("{\n" + ",\n".join(tables) + "\n}\n")
