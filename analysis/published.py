"""What Ren & Wang (arXiv:2608.14681) report. Their stimuli, prompts and models are not ours."""

from typing import NamedTuple


class Published(NamedTuple):
    agents: str
    figures: str
    direction: str
    lag_dependence: str
    profile: str


def _profiles(people: str, base: str, instruct: str) -> dict[str, Published]:
    """By agent kind."""
    return {
        "human": Published("People", people, "facilitation", "decays", "hybrid"),
        "base": Published("7 base models", base, "facilitation", "stable", "automatic"),
        "instruct": Published(
            "8 instruct models", instruct, "weaker facilitation", "decays", "controlled"
        ),
    }


PUBLISHED = {
    "categorization": _profiles(
        people="648 to 539 ms, and 92.3 to 97.1% right, from exposure 1 to 4; lag slope −1.72",
        base="Exposure 4 less exposure 1: +5.04 to +6.89 nats",
        instruct="6 of 8 decay with lag; interference at 14B parameters",
    ),
    "cloze": _profiles(
        people="Production 11.2, 28.4 and 41.7% at exposures 1, 2 and 4; 19.8% at the longest lag",
        base="Exposure 4 less exposure 1: +2.11 to +4.12 nats",
        instruct="Exposure 4 less exposure 1: +0.61 to +1.85 nats; all 8 decay with lag",
    ),
}
