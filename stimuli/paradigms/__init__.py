"""The tasks. Other parts of cotrial switch on a paradigm's response kind, never on its name."""

from cotrial.stimuli.paradigms.base import Paradigm
from cotrial.stimuli.paradigms.categorization import Categorization
from cotrial.stimuli.paradigms.cloze import Cloze

PARADIGMS: dict[str, type[Paradigm]] = {kind.name: kind for kind in (Categorization, Cloze)}
