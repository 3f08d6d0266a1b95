"""A repetition study's schedules, prompts, export and report tables stay as they are pinned."""

import json
from itertools import zip_longest
from math import isclose

import pytest
from pinned.outputs import PINNED, outputs


def same(cell, wanted):
    if isinstance(cell, float) and isinstance(wanted, float):
        return isclose(cell, wanted, rel_tol=2e-3, abs_tol=1e-4)
    return cell == wanted


@pytest.mark.slow
def test_a_study_with_every_kind_of_data_gives_the_pinned_outputs(tmp_path):
    pinned, found = json.loads(PINNED.read_text()), outputs(tmp_path)
    assert list(found) == list(pinned)
    differences = [
        (name, row, wanted)
        for name, rows in pinned.items()
        for row, wanted in zip_longest(found[name], rows, fillvalue=[])
        if not all(same(*cells) for cells in zip_longest(row, wanted))
    ]
    assert differences == []
