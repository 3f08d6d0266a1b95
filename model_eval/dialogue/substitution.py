"""A model takes over one side of a corpus's dialogues."""

from collections.abc import Sequence

from cotrial.batches import batched
from cotrial.errors import CotrialError
from cotrial.model_eval.chat import ChatTemplate, control_pattern, opening_ids, token_ids
from cotrial.model_eval.dialogue.generation_runs import Generated
from cotrial.model_eval.dialogue.sampling import Continuation, Sampler
from cotrial.model_eval.loading import LanguageModel
from cotrial.stimuli.dialogues.corpus import Corpus
from cotrial.stimuli.dialogues.protocol import INSTRUCTION, Sampling, cleaned, tagged_prompt


class Substitution:
    def __init__(self, model: LanguageModel, corpus: Corpus, sampling: Sampling) -> None:
        self.model, self.corpus, self.sampling = model, corpus, sampling
        chat = model.checkpoint.format == "chat"
        self._template = ChatTemplate(model.tokenizer, model.checkpoint.name) if chat else None
        self._opening = [] if chat else opening_ids(model.tokenizer)

    def prompt(self, dialogue: str, turn: int, own: dict[int, str]) -> str:
        """What the model reads at a turn: the earlier ones, with its `own` where it has spoken."""
        earlier = self.corpus.dialogues[dialogue][: turn - 1]
        texts = [own.get(number, each.text) for number, each in enumerate(earlier, 1)]
        if self._template is None:
            roles = ("assistant" if (turn - n) % 2 == 0 else "user" for n in range(1, turn))
            return tagged_prompt(list(zip(roles, texts, strict=True)))
        if len(texts) % 2 == 0:  # The model's side spoke first.
            return self._template.opened([INSTRUCTION, *texts])
        return self._template.opened([f"{INSTRUCTION}\n\n{texts[0]}", *texts[1:]])

    def measure(self, dialogues: Sequence[str]) -> dict[str, int]:
        """About the most tokens that each can compute. It needs no weights, so it refuses early.

        Dialogues with as many positions come together, so that few are left to finish alone.
        """
        name, sizes = self.model.checkpoint.name, {}
        control = control_pattern(self.model.tokenizer, self._template)
        for dialogue in dialogues:
            texts = (turn.text for turn in self.corpus.dialogues[dialogue])
            if found := next(filter(control.search, texts), None):
                raise CotrialError(
                    f"In dialogue {dialogue}, {found[:60]!r} holds a control token of {name}. "
                    "Remove it from the corpus."
                )
            turns = self.corpus.turns_to_answer[dialogue]
            [ids] = self._encoded([self.prompt(dialogue, turns[-1], dict.fromkeys(turns, ""))])
            sizes[dialogue] = len(ids) + len(turns) * self.sampling.max_new_tokens
            self._refuse_overflow(dialogue, sizes[dialogue])
        answered = self.corpus.turns_to_answer
        return dict(sorted(sizes.items(), key=lambda pair: (len(answered[pair[0]]), pair[1])))

    def take(self, sizes: dict[str, int]) -> list[Generated]:
        """The turns of some measured dialogues, in batches that fit the memory budget."""
        batches = batched(sizes.items(), self.model.budget.sampling_tokens)
        return [turn for batch in batches for turn in self._take(*batch)]

    def _take(self, dialogues: Sequence[str], tokens: int) -> list[Generated]:
        """All dialogues answer their first position together, then their second, and so on."""
        end_of_turn = self._template.end_of_turn() if self._template else None
        sampler = Sampler(self.model, self.sampling, tokens, end_of_turn)
        turns = {dialogue: self.corpus.turns_to_answer[dialogue] for dialogue in dialogues}
        own: dict[str, dict[int, str]] = {dialogue: {} for dialogue in dialogues}
        generated = []
        for step in range(max(map(len, turns.values()))):
            due = [(d, numbers[step]) for d, numbers in turns.items() if step < len(numbers)]
            prompts = self._encoded([self.prompt(d, turn, own[d]) for d, turn in due])
            continuations = []
            for (dialogue, turn), ids in zip(due, prompts, strict=True):
                self._refuse_overflow(dialogue, len(ids) + self.sampling.max_new_tokens)
                continuations.append(Continuation(ids, repr((self.sampling.seed, dialogue, turn))))
            sampler.finish(continuations)
            for (dialogue, turn), each in zip(due, continuations, strict=True):
                own[dialogue][turn] = cleaned(each.text)
                generated.append(Generated(dialogue, turn, each.text, own[dialogue][turn]))
        return generated

    def _encoded(self, prompts: list[str]) -> list[list[int]]:
        return [self._opening + ids for ids in token_ids(self.model.tokenizer, prompts)]

    def _refuse_overflow(self, dialogue: str, tokens: int) -> None:
        if self.model.window and tokens > self.model.window:
            raise CotrialError(
                f"Dialogue {dialogue} can take {tokens:,} tokens, and {self.model.checkpoint.name} "
                f"reads {self.model.window:,}. Shorten or remove it, or use another model."
            )
