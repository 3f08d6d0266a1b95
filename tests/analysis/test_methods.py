"""The methods paragraph says what was done, to whom."""

import pytest
from helpers.planted import plant_run
from helpers.reports import page_text, take_part
from helpers.studies import configure
from helpers.visitors import Visitor, application

from cotrial import workflows
from cotrial.analysis.report.methods import methods
from cotrial.analysis.report.sources import stimuli_source
from cotrial.progress import silent
from cotrial.stimuli.study import Study
from cotrial.workflows.stored_responses import StoredResponses


def written(study):
    parts = StoredResponses(Study(study)).by_analysis()
    return " ".join(methods([analysis.section(data, silent) for analysis, data in parts])[0])


def test_trials_that_lost_only_their_time_are_not_said_to_be_left_out(study):
    configure(study, tasks=["cloze"], exclusions={"max_typing_ms": 6000})
    workflows.simulate(study, 2)
    targets = workflows.responses(study).query("role == 'target'")
    text = written(study)
    assert f"with {len(targets)} target trials. In {(targets['rt_ms'] > 6000).sum()} of" in text
    assert "leaving out" not in text
    assert "The words" not in text


def test_two_designs_are_not_merged_into_one(study):
    configure(study, tasks=["categorization"])
    workflows.simulate(study, 2)
    configure(study, categorization={"lags": [2, 4], "exposures": 2})
    plant_run(study, "m", "base", lambda row: 1, limit=14)
    text = written(study)
    assert "participants, 8 targets came up to 3 times each, at lags of 1 and 3" in text
    assert "for m (blocked), 7 targets came up to 2 times each, at lags of 2 and 4" in text
    assert "14 of 16 episodes" in text


def test_the_categories_keys_and_timing_are_given_and_an_absent_task_is_not(study):
    configure(study, tasks=["categorization"], timing={"fixation_ms": 350})
    take_part(study)
    with application(study) as app:
        Visitor(app).start()
    text = written(study)
    for words in ("“living” and “nonliving”", "For participants, a trial", "350 ms", "F or J key"):
        assert words in text
    assert "2 participants gave consent" in text
    assert "1 gave no trials" in text
    assert "cloze" not in text.lower()
    configure(study, timing={"fixation_ms": 500})
    assert "timing have changed since people took part" in written(study)


@pytest.mark.slow
def test_participants_who_were_told_different_things_are_counted(study):
    configure(study, tasks=["categorization"])
    take_part(study)
    assert "different instructions" not in written(study)
    configure(study, categorization={"instructions": ["Take all the time you need."]})
    take_part(study)
    take_part(study)
    text = page_text(workflows.report(study)).partition("Findings")[0]
    assert "given different instructions, questions or other texts: 1 had version" in text
    assert "and 2 had version" in text


def test_a_source_that_the_user_wrote_stays_whole():
    own = "Stimuli are from Smith et al. (2020). We normed them again."
    assert stimuli_source(own, ["cloze"]) == own
    both = "Words from w.csv. Frames from f.csv. Its filler items are model-written."
    assert stimuli_source(both, ["categorization"]) == "Words from w.csv."
