"""The report and the export of a study with people, simulated participants and models."""

import json
import re
import shutil

import pytest
from helpers.reports import take_part
from helpers.studies import configure, read_csv, short_study

from cotrial import workflows
from cotrial.analysis.report.latex import escaped
from cotrial.errors import CotrialError


@pytest.fixture(scope="module")
def full(tmp_path_factory, tiny):
    study = short_study(tmp_path_factory.mktemp("report") / "study", words=16, cloze_targets=8)
    configure(study, title="<script>alert(1)</script>")
    take_part(study)
    workflows.simulate(study, 16)
    workflows.run(study, [str(tiny())], tuning="base")
    workflows.run(study, [str(tiny("gpt2"))], tuning="instruct", history="own", layout="blocked")
    workflows.report(study)
    return study


@pytest.mark.slow
def test_the_page_stands_alone_and_shows_its_figures(full, page, tmp_path):
    page.goto(shutil.copy(full / "report" / "index.html", tmp_path / "alone.html").as_uri())
    widths = page.locator("figure img").evaluate_all("images => images.map(i => i.naturalWidth)")
    assert len(widths) == len(list((full / "report").glob("*.svg"))) >= 12
    assert min(widths) > 500
    assert page.locator("script").count() == 0
    text = page.locator("body").inner_text()
    for words in ("includes simulated participants", "Published", "<script>alert(1)</script>"):
        assert words in text
    assert not re.search(r"\b(nan|None)\b", text)
    for link in page.locator("a:not([href^='#'])").all():
        assert (full / "report" / link.get_attribute("href")).stat().st_size > 100


@pytest.mark.slow
def test_the_profiles_keep_every_kind_of_agent_apart(full):
    rows = read_csv(full / "report" / "profiles.csv")
    columns = (
        "agent agent_kind task layout history measure estimand direction lag_dependence profile"
    )
    assert list(rows[0])[:10] == columns.split()
    by_kind = {
        kind: [r for r in rows if r["agent_kind"] == kind]
        for kind in ("human", "simulated", "base")
    }
    assert {(r["agent"], r["problem"]) for r in by_kind["human"]} == {
        ("People", "It needs at least 3 participants.")
    }
    assert {row["agent"] for row in by_kind["simulated"]} == {"Simulated participants"}
    assert {r["profile"] for r in by_kind["base"] if r["task"] == "categorization"} == {
        "cannot do the task"
    }
    assert {r["estimand"] for r in by_kind["base"] if r["task"] == "cloze"} == {
        "raw",
        "adjusted",
        "isolated",
    }
    figure = (full / "report" / "priming-cloze-interleaved-correct.svg").read_text(encoding="utf-8")
    assert "Simulated participants" in figure


@pytest.mark.slow
def test_the_reports_numbers_follow_from_the_export(full, tmp_path):
    workflows.export(full, tmp_path)
    wanted = {"agent_kind": "base", "task": "cloze", "layout": "blocked"}
    rows = [
        r for r in read_csv(tmp_path / "data/source-models_data.csv") if wanted.items() <= r.items()
    ]

    def mean(role, exposure, column="logprob"):
        own = [float(r[column]) for r in rows if (r["role"], r["exposure"]) == (role, exposure)]
        return sum(own) / len(own)

    baselines = {
        "raw": mean("target", "1"),
        "adjusted": mean("control", "3"),
        "isolated": mean("target", "3", "logprob_isolated"),
    }
    reported = {
        row["estimand"]: float(row["estimate"])
        for row in read_csv(full / "report" / "priming_by_exposure.csv")
        if (wanted | {"exposure": "3"}).items() <= row.items()
    }
    assert reported == pytest.approx({k: mean("target", "3") - v for k, v in baselines.items()})


@pytest.mark.slow
def test_the_export_is_a_psych_ds_data_set(full, tmp_path):
    written = workflows.export(full, tmp_path)
    description = json.loads((tmp_path / "dataset_description.json").read_text(encoding="utf-8"))
    assert (description["@type"], description["@context"]) == ("Dataset", "https://schema.org/")
    assert description["name"]
    assert "model-written" in description["description"]
    assert written.pop(tmp_path / "people.xlsx") > 0
    assert written.pop(tmp_path / "data" / "source-participants_data.csv") == 1
    kinds, variables = {}, [variable["name"] for variable in description["variableMeasured"]]
    for path, count in written.items():
        assert re.fullmatch(r"[a-z]+-[a-zA-Z0-9]+_data\.csv", path.name)
        rows = read_csv(path)
        assert len(rows) == count
        assert list(rows[0]) == variables[: len(rows[0])]
        kinds[path.name] = {row["agent_kind"] for row in rows}
    assert set(read_csv(tmp_path / "data/source-participants_data.csv")[0]) <= set(variables)
    assert list(kinds.values()) == [{"human"}, {"simulated"}, {"base", "instruct"}]
    people = read_csv(tmp_path / "data/source-people_data.csv")
    assert {row["response"] for row in people if row["task"] == "cloze"} == {"'=1+1"}
    assert sum(written.values()) == len(workflows.responses(full))


def test_an_export_drops_what_is_gone_and_spares_other_data_sets(study, tmp_path):
    with pytest.raises(CotrialError, match="no responses yet"):
        workflows.export(study, tmp_path / "out")
    take_part(study)
    for count, tables in ((2, 3), (0, 2)):
        workflows.simulate(study, count)
        workflows.export(study, tmp_path / "out")
        assert len(list((tmp_path / "out" / "data").iterdir())) == tables
    (tmp_path / "dataset_description.json").write_text("{}")
    with pytest.raises(CotrialError, match="another data set"):
        workflows.export(study, tmp_path)


@pytest.mark.slow
def test_runs_on_different_schedules_are_neither_pooled_nor_called_matched(study, tiny):
    for seed in (1, 2):
        configure(study, seed=seed, tasks=["categorization"])
        workflows.run(study, [str(tiny())], tuning="base", layout="blocked")
    assert "not a matched comparison" in workflows.report(study).read_text(encoding="utf-8")
    rows = read_csv(study / "report" / "data.csv")
    assert len({row["agent"] for row in rows}) == len({row["schedule"] for row in rows}) == 2


@pytest.mark.parametrize("design", [{"lags": [1]}, {"exposures": 2}])
@pytest.mark.slow
def test_a_single_lag_or_repeat_still_gives_a_report(study, tiny, design):
    configure(study, tasks=["categorization"], categorization=design)
    workflows.simulate(study, 8)
    workflows.run(study, [str(tiny())], tuning="base")
    workflows.report(study)
    effects = {row["effect"] for row in read_csv(study / "report" / "estimates.csv")}
    assert effects == {"mean priming", "exposure slope" if "lags" in design else "lag slope"}


def test_a_report_after_the_last_erasure_keeps_nothing_of_the_person(study):
    name = take_part(study)
    workflows.report(study)
    assert (study / "report" / "cloze_norms.csv").exists()
    workflows.erase(study, name)
    assert "holds no trials" in workflows.report(study).read_text(encoding="utf-8")
    assert not list((study / "report").glob("*.csv"))
    with pytest.raises(CotrialError, match="or has had"):
        workflows.preregister(study)


@pytest.mark.slow
def test_the_methods_and_the_latex_say_what_ran(full, tiny):
    methods = (full / "report" / "methods.txt").read_text(encoding="utf-8")
    for words in ("1 participant gave consent", "16 simulated participants", tiny().name):
        assert words in methods
    assert "16 targets came up to 3 times each, at lags of 1 and 3" in methods
    for author in re.findall(r"\((?:after )?([\w ]+?)(?: et al\.| & \w+)?, \d{4}\)", methods):
        assert f"\n{author}, " in methods
    table = (full / "report" / "profiles-cloze-interleaved.tex").read_text(encoding="utf-8")
    rows = [line for line in table.splitlines() if " & " in line and "multicolumn" not in line]
    assert len({row.count(" & ") for row in rows}) == 1
    assert "Simulated participants" in table
    assert table.isascii()
    assert escaped("50% a_b {x} \\input") == r"50\% a\_b \{x\} \textbackslash{}input"


@pytest.mark.slow
def test_observed_cloze_probabilities_make_a_new_study(full, tmp_path):
    norms = full / "report" / "cloze_norms_simulated.csv"
    firsts = workflows.responses(full).query("agent_kind == 'simulated' and exposure == 1")
    expected = firsts.query("task == 'cloze'").groupby("text")["correct"].mean()
    found = {r["frame"]: float(r["cloze"]) for r in read_csv(norms) if r["frame"] in expected}
    assert found == pytest.approx(dict(expected), abs=1e-4)
    workflows.init(tmp_path, frames=norms)
    made = read_csv(tmp_path / "frames.csv")
    assert [(r["frame"], r["cloze"]) for r in made] == [
        (r["frame"], r["cloze"]) for r in read_csv(norms)
    ]


def test_a_participant_who_is_excluded_altogether_still_gives_a_report(study):
    configure(study, tasks=["categorization"])
    take_part(study)
    workflows.report(study)
    [row] = read_csv(study / "report" / "data.csv")
    assert (row["participants"], row["excluded_participants"]) == ("0", "1")
