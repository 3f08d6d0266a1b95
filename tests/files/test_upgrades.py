"""Studies that a released cotrial made from files that it misread."""

import json
import shutil

import pytest
from helpers.released import COMMITS, released
from helpers.studies import configure

from cotrial import workflows
from cotrial.errors import CotrialError
from cotrial.experiment_server.experiment import Experiment
from cotrial.stimuli.study import Study

pytestmark = pytest.mark.slow

MAKE = r"""
import json, sys
from pathlib import Path
from helpers.studies import configure
from cotrial import workflows
from cotrial.experiment_server.experiment import Experiment
from cotrial.stimuli.study import Study

workflows.init(folder := Path(sys.argv[1]))
frames = [
    f"Am {n}. {month} sahen wir die ___.,{word},target"
    for month in ("Mai", "Juli") for n, word in enumerate(("Buße", "Busse", "Tür", "Wand"))
] + [f"Um {n} Uhr fanden sie die ___.,Ding{letter},filler" for n, letter in enumerate("abcdef")]
(folder / "frames.csv").write_text("\n".join(["frame,target,role", *frames]), "utf-8")
words = [
    f"Wort{letter},{('bigger', 'smaller')[n % 2]},{'target' if n < 4 else 'filler'},"
    + ("911", "1.054")[n % 2]
    for n, letter in enumerate("abcdefghij")
]
(folder / "words.csv").write_text("\n".join(["word,category,role,frequency", *words]), "utf-8")
design = {"lags": [1], "exposures": 2}
configure(folder, cloze=design, categorization=design | {"categories": ["bigger", "smaller"]})
study = Study(folder)
print(json.dumps({
    "design": Experiment(study).design,
    "hashes": [t.freeze(l).hash for t in study.tasks.values() for l in ("blocked", "interleaved")],
    "prompts": [t.paradigm.wording.model_dump() for t in study.tasks.values()],
}))
if hasattr(workflows, "import_responses"):
    for name in sys.argv[2:]:
        workflows.import_responses(folder, name)
"""


@pytest.mark.parametrize("commit", COMMITS)
def test_a_running_study_keeps_its_trials_until_its_seed_changes(
    commit, tmp_path_factory, tmp_path
):
    before = json.loads(released(commit, tmp_path_factory)(MAKE, folder := tmp_path / "study"))
    study, layouts = Study(folder), ("blocked", "interleaved")
    assert before == {
        "design": Experiment(study).design,
        "hashes": [task.freeze(each).hash for task in study.tasks.values() for each in layouts],
        "prompts": [task.paradigm.wording.model_dump() for task in study.tasks.values()],
    }
    notes = " ".join(workflows.check(folder).notes)
    assert "has no target 'Busse'" in notes
    assert "line 3: frequency is '1.054', which is either" in notes

    configure(folder, seed=2)
    assert "Busse" in {row["item"] for row in workflows.schedule(folder, "cloze")}
    with pytest.raises(CotrialError, match="either 1054"):
        workflows.check(folder)


def test_earlier_imports_are_found_mended_and_erased(tmp_path_factory, tmp_path, shared):
    names = ("ids-with-zeros.csv", "ids-resaved.csv", "errors-without-times.csv")
    zeros, resaved, errors = (shutil.copy(shared.parent / "cases" / n, tmp_path) for n in names)
    released(COMMITS[-1], tmp_path_factory)(MAKE, folder := tmp_path / "s", zeros, resaved, errors)
    assert workflows.responses(folder)["unanswered"].sum() == 6

    workflows.import_responses(folder, errors)
    assert workflows.responses(folder)["unanswered"].sum() == 0
    notes = workflows.import_responses(folder, resaved).notes
    assert any("Stored as two people" in note and "1 and 001" in note for note in notes)
    for doubled in "123":
        workflows.erase(folder, doubled)
    assert workflows.import_responses(folder, [resaved]).participants == 3
    assert set(workflows.responses(folder)["agent"]) == {"001", "002", "003", *"abcd"}
