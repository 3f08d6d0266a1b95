"""Which key each trial of a choice called for, and which was pressed.

Served and simulated trials have their right answer. An imported file may have only the response,
with or without a mark. Keys are told apart within a participant, so their mapping does not matter.
"""

import numpy as np
import pandas as pd


def trial_keys(rows: pd.DataFrame) -> pd.DataFrame:
    """`wanted` and `pressed` as numbers that stand for keys, and `chance`: the wanted key's share
    of the participant's trials. Each is NaN where it is not known.

    Where no answer is right or wrong, as in a rating, a trial calls for the key that it got.
    """
    person, word = (pd.factorize(rows[name])[0] for name in ("agent", "item"))
    answer, response = _numbered(rows[["answer", "response"]])
    wrong = rows["correct"] == 0

    def known(keys: "pd.Series[float]") -> "pd.Series[int]":
        return keys.groupby(person).transform("count")

    wanted = answer.where(known(answer) >= known(response), response.mask(wrong))
    theirs = wanted.groupby(person)
    lowest, highest = theirs.transform("min"), theirs.transform("max")
    has_two_keys = theirs.transform("nunique") == 2

    def other(keys: "pd.Series[float]") -> "pd.Series[float]":
        return (lowest + highest - keys).where(
            has_two_keys & ((keys == lowest) | (keys == highest))
        )

    of_word = wanted.groupby([person, word]).transform("first")
    wanted = wanted.fillna(other(response).fillna(of_word).where(wrong))
    pressed = wanted.mask(wrong, other(wanted).fillna(response))
    pressed = pressed.mask(rows["unanswered"] == 1)
    chance = wanted.groupby([person, wanted]).transform("count") / known(wanted)
    return pd.DataFrame({"wanted": wanted, "pressed": pressed, "chance": chance})


def _numbered(texts: pd.DataFrame) -> list["pd.Series[float]"]:
    """Each column, with the same number for the same text, and NaN for none."""
    stacked = pd.concat([texts[name] for name in texts])
    codes = pd.factorize(stacked.mask(stacked == ""))[0].reshape(texts.shape[1], -1)
    return [pd.Series(np.where(own < 0, np.nan, own), texts.index) for own in codes]
