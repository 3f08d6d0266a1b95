"""The two factors of this design: a trial's exposure, and its lag."""

from functools import cache
from typing import cast

from cotrial.responses import Cells, Response, Role
from cotrial.stimuli.schedule import Trial


class RepetitionResponse(Response, total=False):
    exposure: int | None
    lag: int | None


def repetition_trial(
    position: int,
    item: str,
    role: Role,
    text: str,
    answer: str,
    exposure: int | None = None,
    lag: int | None = None,
) -> Trial:
    return Trial(position, item, role, text, answer, _levels(exposure, lag))


def exposure_of(trial: Trial) -> int | None:
    return cast(int | None, trial.factors.get("exposure"))


def lag_of(trial: Trial) -> int | None:
    return cast(int | None, trial.factors.get("lag"))


@cache
def _levels(exposure: int | None, lag: int | None) -> Cells:
    return {"exposure": exposure, "lag": lag}
