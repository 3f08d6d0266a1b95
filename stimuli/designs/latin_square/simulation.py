"""Simulated participants of a factorial study."""

from cotrial.stimuli.designs.latin_square.table import Table
from cotrial.stimuli.simulation import Respondent


def respondent(table: Table, seed: int) -> Respondent:
    raise NotImplementedError
