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

# By section of the report, and then by task.
QUOTED = {
    "frequency": {
        "categorization": "From exposure 1 to 4, people gain 131 ms on rare words and 87 ms on "
        "common ones (p = .003). No such advantage is found in models.",
    },
    "omnibus": {
        "categorization": "Raw, blocked: type × lag −0.26 (SE 0.04); d = 2.18 for mean priming "
        "and 1.82 for final priming. Lag effects in 5 of 8 instruct models survive FDR correction.",
        "cloze": "Raw, blocked: type × lag −0.13 (SE 0.03); d = 2.90 for mean priming. Lag effects "
        "in 6 of 8 instruct models survive FDR correction.",
    },
    "wording": {
        "categorization": "Wording × type × lag is not reliable (F = 1.12, p = .33). Over three "
        "wordings, LLaMA3's lag slope is −0.04 to +0.01 for base, and −0.32 to −0.27 for instruct.",
    },
    "placeholder": {
        "categorization": "Raw priming is +0.70 in base models and −2.36 in instruct models "
        "(d = 2.93). Qwen2.5-14B-Instruct goes from +2.49 at lag 1 to interference.",
    },
    "ranks": dict.fromkeys(PUBLISHED, "Ranks leave the results qualitatively unchanged."),
    "scale": {
        "categorization": "In Qwen2.5, from 1.5B to 14B, base priming is stable. Instruct priming "
        "falls at every step, to interference at 14B, and so does attention, to below uniform.",
        "cloze": "In Qwen2.5, from 1.5B to 14B, base priming grows and instruct priming falls.",
    },
    "remap": {
        "categorization": "Transfer is reliable in 3 of 7 base models, and no instruct model.",
    },
    "attention": {
        "categorization": "Both types attend above uniform. Attention correlates with priming in "
        "base models, and not reliably in instruct models (|r| < 0.12).",
        "cloze": "The ratios are lower than in categorization.",
    },
    "ablation": {
        "categorization": "Without the top 10 heads, raw priming in LLaMA3-8B falls from +6.89 to "
        "+2.62 (base) and from +2.05 to +1.97 (instruct); in Qwen2.5-7B from +5.52 to +1.84 and "
        "from +2.31 to +2.14. Random heads change little.",
    },
}
