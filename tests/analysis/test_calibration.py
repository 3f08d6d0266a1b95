"""A small, seeded version of benchmarks/calibration.py, and the rest of `power`."""

import numpy as np
import pytest
from helpers.population import (
    ALL_HABITS,
    DESIGNS,
    NO_PRIMING,
    PROFILES,
    SEQUENCES,
    Laboratory,
    laboratory_in,
)
from helpers.studies import configure, cotrial, read_csv, short_study, write_csv
from scipy.stats import binom, binomtest

from cotrial import workflows
from cotrial.errors import CotrialError

pytestmark = pytest.mark.slow

STUDIES, PEOPLE = 30, 24
NULL_STUDIES, MOST_FALSE_CLAIMS = 200, 18


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    workflows.init(made := tmp_path_factory.mktemp("calibration"))
    configure(made, tasks=["categorization"])
    return made


@pytest.fixture(scope="module")
def analysed(folder):
    laboratory = Laboratory(folder)
    return {
        name: [
            laboratory.analyse(planted, PEOPLE, (kind, seed), SEQUENCES) for seed in range(STUDIES)
        ]
        for kind, (name, planted) in enumerate(PROFILES.items())
    }


@pytest.mark.parametrize("name", PROFILES)
def test_a_planted_profile_is_named_as_often_as_power_predicts(folder, analysed, name):
    configure(folder, simulation=PROFILES[name].settings() | SEQUENCES.settings())
    [row] = workflows.power(folder, [PEOPLE]).to_dict("records")
    assert (row["true_profile"], row["profile"]) == (name, row[f"named_{name}"])
    assert 0.3 < row["profile"] < 0.9
    named = sum(profile["profile"] == name for profile, _ in analysed[name])
    assert binomtest(named, STUDIES, row["profile"]).pvalue > 0.01


def test_intervals_cover_the_truth(analysed):
    covered = [each for own in analysed.values() for _, found in own for each in found.values()]
    assert 0.93 <= np.mean(covered) <= 0.97


@pytest.mark.parametrize("design", DESIGNS)
def test_no_habit_passes_for_priming_or_for_a_lag_effect(tmp_path, design):
    """Enough small studies to tell a rate of 15% from one of 5%, 99 times in 100."""
    assert binom.cdf(MOST_FALSE_CLAIMS, NULL_STUDIES, 0.15) < 0.01
    assert binom.cdf(MOST_FALSE_CLAIMS, NULL_STUDIES, 0.05) > 0.99
    laboratory = laboratory_in(tmp_path, design, words=64)
    found = [laboratory.analyse(NO_PRIMING, 12, seed, ALL_HABITS) for seed in range(NULL_STUDIES)]
    for p in ("p", "slope_p"):
        assert 1 <= sum(profile[p] < 0.05 for profile, _ in found) <= MOST_FALSE_CLAIMS, p
    assert np.mean([list(covered.values()) for _, covered in found]) > 0.93


def test_power_rises_with_participants_and_gives_their_cost(tmp_path):
    study = short_study(tmp_path, words=24, cloze_targets=8)
    configure(study, payment={"minutes": 20, "hourly_rate": 12}, simulation={"rt_lag_slope_ms": 0})
    done = cotrial("power", study, "--participants", 16, "--participants", 96)
    assert "Categorization, lag effect: there is none to find." in done.stdout
    rows = {(r["task"], r["participants"]): r for r in read_csv(study / "power" / "power.csv")}
    assert float(rows["cloze", "96"]["cost"]) == pytest.approx(96 * 4 * 1.333, abs=0.01)
    assert float(rows["categorization", "96"]["lag_effect"]) == pytest.approx(0.05, abs=0.02)
    assert float(rows["cloze", "16"]["lag_effect"]) + 0.1 < float(rows["cloze", "96"]["lag_effect"])
    assert "Simulated participants" in (study / "power" / "power.svg").read_text(encoding="utf-8")


def test_a_pilot_gives_its_own_effects(folder, tmp_path):
    with pytest.raises(CotrialError, match="No people have taken categorization"):
        workflows.power(folder, pilot=True)
    workflows.init(pilot := tmp_path / "pilot")
    rows = Laboratory(folder).collect(PROFILES["controlled"], 48, 0, SEQUENCES)
    write_csv(
        tmp_path / "pilot.csv", rows[["agent", "item", "rt_ms", "correct"]].to_dict("records")
    )
    workflows.import_responses(pilot, tmp_path / "pilot.csv", columns={"participant": "agent"})
    [row] = workflows.power(pilot, [48], task="categorization", pilot=True).to_dict("records")
    assert (row["true_lag_dependence"], row["lag_effect"]) == ("decays", pytest.approx(1, abs=0.01))
    assert row["named_controlled"] > 0.1  # The study file's own effects would be hybrid.
