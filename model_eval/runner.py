"""Taking a model through the episodes of a schedule."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from cotrial.errors import CotrialError
from cotrial.model_eval.loading import LanguageModel
from cotrial.model_eval.prompts import Prompt, Prompter, Turn
from cotrial.model_eval.scoring import MAX_COMPLETION_TOKENS, Score, Scorer
from cotrial.responses import History, Row
from cotrial.stimuli.paradigms.base import Paradigm
from cotrial.stimuli.schedule import Episode, Schedule, Trial


@dataclass(frozen=True)
class Batch:
    episodes: list[Episode]
    tokens: int


class Runner:
    def __init__(
        self, model: LanguageModel, paradigm: Paradigm, schedule: Schedule, history: History
    ) -> None:
        self.model, self.paradigm, self.schedule, self.history = model, paradigm, schedule, history
        self.prompter = Prompter(model.tokenizer, model.checkpoint, paradigm.wording)
        self._free_text = paradigm.response_kind == "text"
        # People learn the right answers in practice, so a model is given them under any history.
        self._practice = [Turn(trial.text, trial.answer) for trial in schedule.practice]
        self._isolated: dict[str, float] = {}

    def measure(self, episodes: Sequence[Episode]) -> list[int]:
        """About how many tokens each episode computes. One that is too long is refused.

        No weights are needed, so the refusal comes before any work is done.
        """
        trials = [*self.schedule.practice, *(t for episode in episodes for t in episode.scored())]
        self.prompter.refuse_special_tokens({text for t in trials for text in (t.text, t.answer)})
        lengthiest = self._lengthiest_response()
        sizes = []
        for episode in episodes:
            last = [t for t in episode.scored() if t.position == len(episode.trials)]
            responses = [lengthiest] * len(episode.trials)
            queries = self.prompter.encode([self.prompt(episode, t, responses) for t in last])
            length = max(len(q.context) + len(option) for q in queries for option in q.options)
            length += MAX_COMPLETION_TOKENS if self._free_text else 0
            if self.model.window and length > self.model.window:
                raise CotrialError(
                    f"A {self.schedule.layout} episode of {self.paradigm.name} can take {length} "
                    f"tokens, and {self.model.checkpoint.name} reads {self.model.window}. Use "
                    "another --layout, or lower max_episode_trials or the lags in study.toml."
                )
            # Each control is as long as a trial, and a completion branches off for a word or so.
            per_trial = length / len(episode.trials) + 2 * self._free_text
            sizes.append(round(per_trial * len(episode.scored())))
        return sizes

    def batches(self, episodes: Sequence[Episode], sizes: Sequence[int]) -> Iterator[Batch]:
        """Whole episodes that fit the memory budget, or one episode if it alone does not."""
        batch = Batch([], 0)
        for episode, size in zip(episodes, sizes, strict=True):
            if batch.episodes and batch.tokens + size > self.model.budget.batch_tokens:
                yield batch
                batch = Batch([], 0)
            batch = Batch([*batch.episodes, episode], batch.tokens + size)
        if batch.episodes:
            yield batch

    def take(self, batch: Batch) -> list[Row]:
        """A row for each trial and control.

        A fixed history is known in advance, so all trials are scored together. Under `own`, the
        episodes advance in step, a position at a time, over the same tree.
        """
        episodes, scorer = batch.episodes, Scorer(self.model, batch.tokens)
        steps: dict[int, list[tuple[int, Trial]]] = {}
        for index, episode in enumerate(episodes):
            for trial in episode.scored():
                step = trial.position if self.history == "own" else 0
                steps.setdefault(step, []).append((index, trial))
        self._score_in_isolation(episodes)

        rows: list[list[Row]] = [[] for _ in episodes]
        responses: list[list[str]] = [[] for _ in episodes]
        for _, trials in sorted(steps.items()):
            prompts = [self.prompt(episodes[i], trial, responses[i]) for i, trial in trials]
            scores = scorer.score(self.prompter.encode(prompts), words=self._free_text)
            for (index, trial), score in zip(trials, scores, strict=True):
                rows[index].append(row := self._row(episodes[index], trial, score))
                if trial.role != "control":
                    responses[index].append(row["response"])
        return [row for episode_rows in rows for row in episode_rows]

    def prompt(self, episode: Episode, trial: Trial, responses: Sequence[str] = ()) -> Prompt:
        """What the model reads at a trial. Under `own`, `responses` are its earlier answers."""
        earlier = episode.trials[: trial.position - 1]
        if self.history == "own":
            turns = [
                Turn(past.text, response, past.answer if self._free_text else None)
                for past, response in zip(earlier, responses[: len(earlier)], strict=True)
            ]
        else:
            turns = [Turn(past.text, past.answer) for past in earlier]
        return self.prompter.prompt(self._practice + turns, trial.text, self._answers(trial))

    def trace(self, episode: Episode, rows: Sequence[Row]) -> Iterator[dict[str, Any]]:
        """For each row of a finished episode: the exact text, its ids and the options' scores."""
        responses = [row["response"] for row in rows if row["role"] != "control"]
        prompts = [self.prompt(episode, trial, responses) for trial in episode.scored()]
        queries = self.prompter.encode(prompts)
        for trial, row, prompt, query in zip(episode.scored(), rows, prompts, queries, strict=True):
            scores = (row["options"][answer] for answer in self._answers(trial))
            yield row | {
                "context": prompt.context,
                "token_ids": query.context,
                "options": dict(zip(prompt.options, scores, strict=True)),
            }

    def _answers(self, trial: Trial) -> tuple[str, ...]:
        return self.paradigm.options or (trial.answer,)

    def _row(self, episode: Episode, trial: Trial, score: Score) -> Row:
        logprobs = dict(zip(self._answers(trial), score.logprobs, strict=True))
        if self._free_text:
            response = score.completion
            measures = {"logprob": score.logprobs[0], "logprob_word": score.word_logprobs[0]}
            if trial.role == "target":
                measures["logprob_isolated"] = self._isolated[trial.text]
        else:
            response = max(logprobs, key=logprobs.__getitem__)
            right = logprobs[trial.answer]
            wrong = max(value for answer, value in logprobs.items() if answer != trial.answer)
            measures = {"logprob": right, "margin": right - wrong}
        answered = {"response": response, **self.paradigm.mark(response, trial.answer)}
        return self.schedule.row(episode, trial) | answered | measures | {"options": logprobs}

    def _score_in_isolation(self, episodes: Sequence[Episode]) -> None:
        """The baseline of a free-text task: each target's frame, with no history at all."""
        if not self._free_text:
            return
        new = {
            trial.text: self.prompter.prompt([], trial.text, [trial.answer])
            for episode in episodes
            for trial in episode.trials
            if trial.role == "target" and trial.text not in self._isolated
        }
        if new:
            scores = Scorer(self.model).score(self.prompter.encode(list(new.values())))
            self._isolated |= {text: s.logprobs[0] for text, s in zip(new, scores, strict=True)}

    def _lengthiest_response(self) -> str:
        """A stand-in for the model's own answers, with as many tokens as any of them."""
        if self._free_text:
            return " ".join("a" * MAX_COMPLETION_TOKENS)
        [query] = self.prompter.encode([self.prompter.prompt([], "a", self.paradigm.options)])
        lengths = dict(zip(self.paradigm.options, map(len, query.options), strict=True))
        return max(lengths, key=lengths.__getitem__)
