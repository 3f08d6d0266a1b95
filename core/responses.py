"""The response table: one set of columns for people, simulated participants and models."""

from typing import Any, Literal

FORMAT_VERSION = 1

Row = dict[str, Any]
Role = Literal["target", "filler", "practice", "control"]
Layout = Literal["blocked", "interleaved"]
History = Literal["correct", "own"]

PEOPLE = ("human", "simulated")

COLUMNS = {
    "agent": "A participant's pseudonym, or a model's name",
    "agent_kind": "human, simulated, base or instruct",
    "schedule": "Content hash of the schedule that the trial belongs to",
    "task": "categorization or cloze",
    "layout": "blocked or interleaved",
    "list": "Counterbalanced list, from 1",
    "episode": "Block between breaks, or one model context, from 1. Practice is episode 0",
    "position": "Place in the episode, from 1. A control has the position of its repeat",
    "item": "The word to categorize, or the ending that is shown after a cloze frame",
    "role": "target, filler, practice or control",
    "exposure": "Which presentation of a target this is, from 1. A control has its repeat's",
    "lag": "Trials between the presentations of a target. A control has its repeat's",
    "response": "The category chosen, or the text as it was typed or generated",
    "correct": "1 if the response is the right category, or exactly the cloze item; otherwise 0",
    "near_miss": "Cloze: 1 if the response is an inflection of the item, or one typo away",
    "text": "The word or frame that was shown",
    "answer": "The right category, or the ending that was shown",
    "rt_ms": "People: milliseconds from the frame that painted the text to the key or submission",
    "first_key_ms": "People, cloze: milliseconds from that frame to the first key",
    "key": "People, categorization: the key that was pressed",
    "resumed": "People: 1 on the first trial after the page was loaded again",
    "completed": "People: 1 if the participant reached the completion page",
    "logprob": "Models: natural log-probability of the answer, summed over its tokens",
    "margin": "Models, categorization: logprob less that of the wrong category",
    "logprob_word": "Models, cloze: log-probability of the answer followed by a word boundary",
    "logprob_isolated": "Models, cloze targets: logprob after the instruction and this frame alone",
    "history": "Models: whether the context held the correct answers or the model's own",
    "run": "Models: hash of everything that decides the scores",
}

# The other columns hold text. A column that can be empty is of floats, where that is NaN.
NUMERIC_COLUMNS = {
    **dict.fromkeys(("list", "episode", "position", "correct"), "int64"),
    **dict.fromkeys(
        ("exposure", "lag", "near_miss", "rt_ms", "first_key_ms", "resumed"), "float64"
    ),
    **dict.fromkeys(
        ("logprob", "margin", "logprob_word", "logprob_isolated", "completed"), "float64"
    ),
}
