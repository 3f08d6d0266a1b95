"""Simulated participants, counterbalanced as the server would. Each design says how they answer."""

from collections.abc import Callable, Iterator, Mapping
from random import Random

from cotrial.responses import Response
from cotrial.stimuli.sessions import Part, Scheduled, session

Respondent = Callable[[Part, Random], Iterator[Response]]  # One participant's rows of one task.


def simulate(
    tasks: Scheduled, respondents: Mapping[str, Respondent], participants: int, seed: int
) -> Iterator[Response]:
    for number in range(participants):
        rng = Random(f"{seed} participant {number}")
        agent = Response(agent=f"simulated-{number + 1:04}", agent_kind="simulated")
        for part in session(tasks, number):
            yield from (agent | row for row in respondents[part.paradigm.name](part, rng))
