"""Every kind of file that the released commits stored opens, whole, and no work is done again."""

import json
import shutil

import pytest
from helpers.released import COMMITS, released
from helpers.studies import read_csv

from cotrial import workflows
from cotrial.errors import CotrialError
from cotrial.provenance import read_record, write_record

STORING = """
import json, sys
from pathlib import Path
from helpers.studies import short_study
from cotrial import workflows

study, model = short_study(Path(sys.argv[1])), [sys.argv[2]]
later = hasattr(workflows, "probe")
if later:
    workflows.preregister(study)
workflows.simulate(study, 4)
workflows.run(study, model, tuning="base", limit=2)
if later:
    (study / "lab.csv").write_text("subject,word,rt_ms\\n1,zqa,500\\n1,zqb,600\\n1,zqa,450\\n")
    workflows.import_responses(study, study / "lab.csv", task="survey")
    workflows.run(study, model, tuning="base", history="participants", layout="interleaved")
    workflows.probe("attention", study, model, tuning="base", limit=2)
workflows.export(study, sys.argv[3])
print(json.dumps(list(workflows.schedule(study))))
"""


@pytest.mark.slow
@pytest.mark.parametrize("commit", COMMITS)
def test_a_released_study_opens_with_its_hashes_and_resumes(
    commit, tiny, tmp_path, tmp_path_factory
):
    study, before, after = (tmp_path / name for name in ("study", "before", "after"))
    scheduled = json.loads(released(commit, tmp_path_factory)(STORING, study, tiny(), before))
    stored = {path: path.read_bytes() for path in study.glob("data/**/*.json")}
    assert workflows.schedule(study) == scheduled

    workflows.export(study, after)
    for table in before.glob("data/*.csv"):
        old, new = read_csv(table), read_csv(after / "data" / table.name)
        assert [{name: row[name] for name in old[0]} for row in new] == old
    options = {"models": [str(tiny())], "tuning": "base"}
    done = workflows.run(study, limit=2, **options)
    if commit != COMMITS[0]:
        done += workflows.run(study, history="participants", layout="interleaved", **options)
        done += workflows.probe("attention", study, limit=2, **options)
    assert {each.scored for each in done} == {0}
    assert workflows.report(study).is_file()
    assert {path: path.read_bytes() for path in stored} == stored

    shutil.copytree(study, damaged := tmp_path / "damaged")
    path = next(damaged.glob("data/schedules/cloze-*"))
    path.write_text(path.read_text().replace("___", "__", 1))
    with pytest.raises(CotrialError, match="does not match its hash"):
        workflows.schedule(damaged)


def test_a_record_goes_through_each_upgrader_in_turn_and_a_later_one_is_refused(tmp_path):
    upgraders = {n: lambda record, n=n: {"steps": [*record["steps"], n]} for n in (1, 2)}
    for version, steps in ((1, [1, 2]), (2, [2]), (3, [])):
        write_record(path := tmp_path / "record.json", version, {"steps": []})
        assert read_record(path, 3, upgraders) == {"steps": steps}
    with pytest.raises(CotrialError, match="Upgrade cotrial"):
        read_record(path, 2, upgraders)
