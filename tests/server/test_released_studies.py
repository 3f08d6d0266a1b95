"""Studies that the released commits really served."""

import json

import pytest
from helpers.released import COMMITS, released
from helpers.studies import read_csv, short_study
from helpers.visitors import Visitor, application, ids

from cotrial import workflows
from cotrial.errors import CotrialError
from cotrial.stimuli.study import Study
from cotrial.workflows.people import all_people

pytestmark = pytest.mark.slow

HALF_WAY = """
import json, re, sys
from pathlib import Path
from helpers.studies import short_study
from cotrial import workflows
from cotrial.experiment_server.app import create_app
from cotrial.stimuli.study import Study

study = Study(short_study(Path(sys.argv[1])))
if sys.argv[3] == "8cc1938":
    from cotrial.experiment_server.store import Store
    client = create_app(study, Store(study.data / "participants.sqlite")).test_client()
else:
    from helpers.visitors import application
    client = (running := application(study.folder)).__enter__().test_client()
fields = dict(re.findall(r'type="hidden" name="(\\w+)" value="(\\w*)"', client.get("/").text))
client.post("/consent", data=fields | {"choice": "agree"})
if "check-0" in (page := client.get("/").text):
    from helpers.visitors import check_answers, hidden_fields
    client.post("/check", data=hidden_fields(page) | check_answers(page))
session = client.get("/api/session").json
answers = [{"sequence": n, "response": "f", "rt_ms": 600.5 + n} for n in range(5)]
body = {"participant": session["participant"], "answers": answers}
assert client.post("/api/answers", json=body).status_code == 200
workflows.export(study.folder, sys.argv[2])
print(json.dumps([session, {each.key: each.value for each in client._cookies.values()}]))
"""
PAID_STUDY = """
import html, os, re, sys
from pathlib import Path
from helpers.studies import short_study
from helpers.visitors import Visitor, application, ids, secret_of
from cotrial import workflows

folder, laptop = short_study(Path(sys.argv[1])), short_study(Path(sys.argv[2]))
with application(folder) as app:
    people = [Visitor(app, ids(n)).start().finish() for n in range(3)]
    workflows.backup(folder, folder / "backup.sqlite")
    workflows.erase(folder, people[0].name)
    code = re.search(r"this code: ([\\w-]+)", html.unescape(people[1].get("consent-copy").text))[1]
    dashboard = Visitor(app).submit("dashboard", secret=secret_of(folder).value)
    (laptop / "data").mkdir()
    (laptop / "data/participants.sqlite").write_bytes(dashboard.get("dashboard/data").data)
os.environ.pop("DATABASE_URL", None)
(laptop / "lab.csv").write_text(f"subject,word,rt_ms\\n{ids(7)['PROLIFIC_PID']},zqa,500\\n")
workflows.import_responses(laptop, laptop / "lab.csv", task="survey")
print(*(person.name for person in people), code)
"""


def agents(folder):
    return set(workflows.responses(folder)["agent"])


@pytest.mark.parametrize("commit", COMMITS)
def test_a_participant_goes_on_where_they_were(commit, tmp_path, tmp_path_factory):
    study, out = tmp_path / "study", tmp_path / "out"
    session, cookies = json.loads(released(commit, tmp_path_factory)(HALF_WAY, study, out, commit))
    before = read_csv(out / "data/source-people_data.csv")
    workflows.export(study, out)
    after = read_csv(out / "data/source-people_data.csv")
    assert [{name: row[name] for name in before[0]} for row in after] == before

    with application(study) as app:
        visitor = Visitor(app)
        for name, value in cookies.items():
            visitor.client.set_cookie(name, value)
        visitor.name = session["participant"]
        assert visitor.send(5).json == {"stored": [5], "elsewhere": False}  # From the open page.
        assert f'href="./?participant={visitor.name}"' in visitor.open().reply.text
        left = visitor.open({"participant": visitor.name}).load().screens.values()
        assert [own[0]["text"] for own in left] == [each["text"] for each in session["trials"][6:]]
        assert visitor.finish().code == session["participant"]
    workflows.export(study, out)
    [row] = read_csv(out / "data/source-participants_data.csv")
    assert row["wording_version"].startswith("unrecorded+")


def test_a_paid_studys_database_backup_download_and_codes_still_work(
    backend, tmp_path, tmp_path_factory, monkeypatch
):
    study, laptop = tmp_path / "study", tmp_path / "laptop"
    erased, leaves, stays, code = released(COMMITS[1], tmp_path_factory)(
        PAID_STUDY, study, laptop
    ).split()
    if backend == "postgres":
        workflows.simulate(other := short_study(tmp_path / "other"), 1)
        with pytest.raises(CotrialError, match="does not belong"):
            workflows.responses(other)
    assert agents(study) == {leaves, stays}
    trial = ["task", "list", "episode", "position", "role", "exposure", "lag"]
    planned = {tuple(row[name] for name in trial) for row in workflows.schedule(study)}
    taken = [tuple(row[name] for name in trial) for row in all_people(Study(study)).trials]
    assert planned >= set(taken)
    assert {row[-2:] for row in taken} >= {(None, None), (1, 1), (3, 3)}
    with application(study) as app:
        assert Visitor(app).submit("withdraw", code=code).title == "You have withdrawn"
        assert (
            Visitor(app, ids(0)).code == Visitor(app, ids(2)).code == app.served.codes["completed"]
        )

    monkeypatch.delenv("DATABASE_URL", raising=False)
    (study / "data/participants.sqlite").unlink(missing_ok=True)
    assert workflows.restore(study, study / "backup.sqlite") == 1
    assert agents(study) == {stays}

    [imported] = agents(laptop) - {leaves, stays}
    assert (imported.startswith("imported-"), erased in agents(laptop)) == (True, False)
    (laptop / "data/import-key").rename(key := tmp_path / "key")
    with pytest.raises(CotrialError, match="import-key is missing"):
        workflows.erase(laptop, ids(7)["PROLIFIC_PID"])
    key.rename(laptop / "data/import-key")
    with pytest.raises(CotrialError, match="on the dashboard"):
        workflows.erase(laptop, ids(7)["PROLIFIC_PID"])
    assert agents(laptop) == {leaves, stays}
