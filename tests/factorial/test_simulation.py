import numpy as np
import pytest
from helpers.factorial_studies import POPULATIONS, factorial_study
from helpers.studies import configure
from scipy.special import logit

from cotrial import workflows
from cotrial.errors import CotrialError

ALIKE = dict.fromkeys(("participant_sd", "item_sd", "participant_effect_sd", "item_effect_sd"), 0)
EFFECTS = {"a": 1.0, "B : a": -0.8}  # Neither letter case nor the factors' order matters.


def simulated(folder, kind, participants=300, **simulation):
    workflows.simulate(factorial_study(folder, kind, simulation=simulation), participants)
    return workflows.responses(folder).query("role == 'target'")


def effects_of(cells):
    (a1b1, a1b2), (a2b1, a2b2) = cells.unstack().to_numpy()
    return (
        (a2b1 + a2b2 - a1b1 - a1b2) / 2,
        (a1b2 + a2b2 - a1b1 - a2b1) / 2,
        a2b2 - a2b1 - a1b2 + a1b1,
    )


@pytest.mark.parametrize("kind", ["rating", "choice", "keyed", "typed"])
def test_answers_have_the_log_odds_that_were_set(tmp_path, kind):
    rows = simulated(tmp_path, kind, effects=EFFECTS, baseline=0, **ALIKE)
    won = rows["rating"] > 4 if kind == "rating" else rows.get("chose_text", rows["correct"])
    cells = logit(won.groupby([rows["a"], rows["b"]]).mean())
    assert effects_of(cells) == pytest.approx((1, 0, -0.8), abs=0.3)


def test_times_have_the_log_effects_that_were_set(tmp_path):
    time = {"effects": {"b": 0.1, "a:b": 0.05}, "typical_ms": 600, "trial_sd": 0} | ALIKE
    rows = simulated(tmp_path, "keyed", 4, time=time)
    cells = np.log(rows["rt_ms"]).groupby([rows["a"], rows["b"]]).mean()
    assert effects_of(cells) == pytest.approx((0, 0.1, 0.05), abs=1e-3)
    assert np.exp(cells.mean()) == pytest.approx(600, abs=0.1)


@pytest.mark.parametrize(("key", "group"), [("participant", "agent"), ("item", "item")])
def test_people_and_items_differ_in_their_effects_by_what_was_set(tmp_path, key, group):
    time = ALIKE | {"trial_sd": 0, f"{key}_effect_sd": 0.1}
    folder = factorial_study(tmp_path, "keyed", items=60, simulation={"time": time})
    workflows.simulate(folder, 60)
    rows = workflows.responses(folder).query("role == 'target'")
    means = np.log(rows["rt_ms"]).groupby([rows[group], rows["a"]]).mean().unstack()
    assert (means["a2"] - means["a1"]).std() == pytest.approx(0.1, rel=0.25)


def test_an_effect_of_no_term_is_refused_with_the_nearest(tmp_path):
    workflows.init(tmp_path / "study", template="acceptability")
    configure(tmp_path / "study", acceptability={"simulation": {"effects": {"claus": 1}}})
    with pytest.raises(CotrialError, match=r"'claus', which is no term.*clause"):
        workflows.simulate(tmp_path / "study")


@pytest.mark.slow
def test_intervals_cover_and_a_null_interaction_is_seldom_claimed(tmp_path):
    """The quick version of benchmarks/factorial_calibration.py, on its hardest kind of study."""
    population = POPULATIONS["ratings, 8 items, effects differ and correlate"]
    studies = list(population.estimates(tmp_path, range(150)))
    assert 0.92 <= np.mean([population.covers(each) for each in studies]) <= 0.98
    assert 1 <= sum(each["a:b"].p < 0.05 for each in studies) <= 15
