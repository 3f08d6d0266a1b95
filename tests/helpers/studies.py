import csv
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import tomlkit

from cotrial import workflows
from cotrial.stimuli.designs.repetition.scaffold import STARTER

COTRIAL = str(Path(sys.executable).with_name("cotrial"))


def cotrial(*arguments, **options):
    """The installed command, in a process of its own."""
    command = [COTRIAL, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, encoding="utf-8", check=False, **options)


@contextmanager
def serving(folder, port=0, command=(COTRIAL,), workers=1, **options):
    """The address of `cotrial serve`, which is killed without warning at the end."""
    arguments = [*command, "serve", str(folder), "--port", str(port), "--workers", str(workers)]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True, **options) as server:
        try:
            yield next(word for word in server.stdout.readline().split() if "http://" in word)
        finally:
            server.kill()


def read_csv(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def write_csv(path, rows):
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


def configure(folder, **changes):
    """Change keys of study.toml. A dictionary changes keys of that section."""
    document = tomlkit.parse((folder / "study.toml").read_text(encoding="utf-8"))
    for key, value in changes.items():
        if isinstance(value, dict):
            document.setdefault(key, {}).update(value)
        else:
            document.pop(key, None)
            document[key] = value
    (folder / "study.toml").write_text(tomlkit.dumps(document), encoding="utf-8")


def imported(study, text, name="in.csv", **options):
    (path := study.parent / name).write_text(text, encoding="utf-8")
    workflows.import_responses(study, path, **options)
    return workflows.responses(study)


def run(study, model, **options):
    return workflows.run(study, [str(model)], **{"tuning": "base", "device": "cpu", **options})


def short_study(folder, words=8, cloze_targets=4):
    workflows.init(folder)

    def first(rows, count, **wanted):
        return [row for row in rows if wanted.items() <= row.items()][:count]

    rows = read_csv(STARTER / "words.csv")
    counts = {"target": words // 2, "filler": 5, "practice": 1}
    write_csv(
        folder / "words.csv",
        [
            row
            for role, count in counts.items()
            for category in ("living", "nonliving")
            for row in first(rows, count, role=role, category=category)
        ],
    )
    rows = read_csv(STARTER / "frames.csv")
    counts = {"target": 4 * cloze_targets, "filler": 8, "practice": 1}
    write_csv(
        folder / "frames.csv",
        [row for role, count in counts.items() for row in first(rows, count, role=role)],
    )
    configure(
        folder,
        contact="lab@example.org",
        ethics="the test's ethics board",
        categorization={"lags": [1, 3], "exposures": 3},
        cloze={"lags": [1, 2], "exposures": 3},
        timing={"fixation_ms": 0, "feedback_ms": 100, "ending_ms": 50},
    )
    return folder
