"""One model's folder of generated turns, while it fills: a file for each batch of dialogues."""

import json
from pathlib import Path
from typing import Any, NamedTuple

from cotrial.errors import CotrialError
from cotrial.model_eval.procedure import Checks
from cotrial.provenance import atomic_text, content_hash, read_record, write_record
from cotrial.stimuli.dialogues.corpus import Corpus
from cotrial.stimuli.dialogues.formats import RELEASED_FILE
from cotrial.stimuli.dialogues.generations import FORMAT_VERSION, RECORD_FILE, pair_name


class Generated(NamedTuple):
    dialogue: str
    turn: int
    raw: str
    text: str


class GenerationRun:
    """`settings` are all that decides the turns."""

    def __init__(
        self, folder: Path, settings: dict[str, Any], tuning: str, pair: str | None
    ) -> None:
        self.folder, self.settings, self.tuning, self.pair = folder, settings, tuning, pair
        self.lock = folder / ".lock"

    def refuse_other_turns(self) -> None:
        """A folder never mixes turns of two settings, and never loses the ones that it has."""
        if not (self.folder / RECORD_FILE).is_file():
            changed = "origin" if (self.folder / RELEASED_FILE).exists() else None
        else:
            stored = read_record(self.folder / RECORD_FILE, FORMAT_VERSION)["settings"]
            differing = (name for name, value in self.settings.items() if stored[name] != value)
            changed = next(differing, None) if self.turns() else None
        if changed:
            raise CotrialError(
                f"{self.folder} holds turns with another {changed}. Give these ones another "
                "--name or --out, or remove that folder."
            )

    def describe(self) -> None:
        """Call it with the lock held."""
        self.refuse_other_turns()
        pair = self.pair
        if (path := self.folder / RECORD_FILE).is_file():
            pair = pair or read_record(path, FORMAT_VERSION)["pair"]
        record = {"tuning": self.tuning, "pair": pair or pair_name(self.folder.name)}
        write_record(path, FORMAT_VERSION, record | {"settings": self.settings})

    def turns(self) -> dict[str, dict[int, Generated]]:
        found: dict[str, dict[int, Generated]] = {}
        for path in sorted(self.folder.glob("batches/*.json")):
            for fields in read_record(path, FORMAT_VERSION)["turns"]:
                found.setdefault(fields["dialogue"], {})[fields["turn"]] = Generated(**fields)
        return found

    def unvetted(self) -> bool:
        """Whether it has turns of these settings, with no record of the model's checks."""
        self.refuse_other_turns()
        batches = (read_record(path, FORMAT_VERSION) for path in self.folder.glob("batches/*.json"))
        return any(not batch.get("checks") for batch in batches)

    def add(self, turns: list[Generated], made_with: dict[str, str], checks: Checks | None) -> None:
        path = self.folder / "batches" / f"{content_hash(turns[0].dialogue)}.json"
        record = {"made_with": made_with, "turns": [turn._asdict() for turn in turns]}
        write_record(path, FORMAT_VERSION, record | {"checks": checks})

    def publish(self, corpus: Corpus) -> None:
        """Write the finished dialogues in the released format, with each turn's raw text too."""
        done, dialogues = self.turns(), {}
        for name in filter(done.__contains__, corpus.dialogues):
            own, side = done[name], corpus.turns_to_answer[name][0] % 2
            dialogues[name] = [
                {"role": "model", "content": own[number].text, "raw": own[number].raw}
                if number in own
                else {"role": "assistant" if number % 2 == side else "user", "content": turn.text}
                for number, turn in enumerate(corpus.dialogues[name], 1)
            ]
        with atomic_text(self.folder / RELEASED_FILE) as file:
            file.write(json.dumps(dialogues, indent=1, ensure_ascii=False))
