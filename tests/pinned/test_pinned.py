"""A repetition study's schedules, prompts, export and report tables stay as they are pinned."""

import json

import pytest
from pinned.outputs import PINNED, outputs


@pytest.mark.slow
def test_a_study_with_every_kind_of_data_gives_the_pinned_outputs(tmp_path):
    pinned, found = json.loads(PINNED.read_text()), outputs(tmp_path)
    assert list(found) == list(pinned)
    differences = [
        (name, row, wanted)
        for name, rows in pinned.items()
        for row, wanted in zip([*found[name], None], [*rows, None], strict=False)
        if row != (wanted and pytest.approx(wanted, rel=2e-3, abs=1e-4))
    ]
    assert differences == []
