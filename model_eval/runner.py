"""Taking a model through episodes."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from cotrial.batches import batched
from cotrial.errors import CotrialError
from cotrial.model_eval.backends.tree.scoring import MAX_COMPLETION_TOKENS, Score, Scorer
from cotrial.model_eval.loading import LanguageModel
from cotrial.model_eval.procedure import PLACEHOLDER, Procedure, Script
from cotrial.model_eval.prompts import Prompt, Prompter, Query, Turn, marked
from cotrial.model_eval.runs import packed
from cotrial.responses import Row
from cotrial.stimuli.schedule import Trial


class Runner:
    def __init__(self, model: LanguageModel, procedure: Procedure) -> None:
        self.model, self.procedure, self.paradigm = model, procedure, procedure.paradigm
        self.prompter = Prompter(
            model.tokenizer, model.checkpoint, procedure.wording, procedure.format
        )
        self._options = procedure.labels or self.paradigm.options
        self._free_text = self.paradigm.response_kind == "text"
        self._practice = [Turn(trial.text, trial.answer) for trial in procedure.practice]
        self._isolated: dict[str, float] = {}

    def measure(self, scripts: Sequence[Script]) -> list[int]:
        """About how many tokens each script computes. One that cannot be run is refused.

        No weights are needed, so the refusal comes before any work is done.
        """
        if self.procedure.watch or self.procedure.silenced:
            self.model.refuse_unless_probeable()
        trials = [*self.procedure.practice, *(t for s in scripts for t in s.episode.scored())]
        texts = {text for trial in trials for text in (trial.text, trial.answer)}
        self.prompter.refuse_control_tokens(texts | {n for s in scripts for _, n in s.notes})
        lengthiest = self._lengthiest_response()
        sizes = []
        for script in map(self._defused, scripts):
            shown, scored = script.episode.trials, script.episode.scored()
            last = [trial for trial in scored if trial.position == len(shown)]
            prompts = [self.prompt(script, trial, [lengthiest] * len(shown)) for trial in last]
            queries = self.prompter.encode(prompts)
            length = max(len(q.context) + len(option) for q in queries for option in q.options)
            length += MAX_COMPLETION_TOKENS if self._free_text else 0
            if self.model.window and length > self.model.window:
                raise CotrialError(
                    f"An episode of {self.paradigm.name} can take {length} tokens, and "
                    f"{self.model.checkpoint.name} reads {self.model.window}. Use another "
                    "--layout, or lower max_episode_trials or the lags in study.toml."
                )
            # Each control is as long as a trial, and a completion branches off for a word or so.
            sizes.append(round((length / len(shown) + 2 * self._free_text) * len(scored)))
        return sizes

    def take(self, scripts: Sequence[Script], sizes: Sequence[int]) -> list[list[Row]]:
        """For each script, the measures of each trial and control, in the order of `scored()`."""
        sized = zip(map(self._defused, scripts), sizes, strict=True)
        batches = batched(sized, self.model.budget.batch_tokens)
        return [rows for batch in batches for rows in self._take(*batch)]

    def prompt(self, script: Script, trial: Trial, own: Sequence[str] = ()) -> Prompt:
        """What the model reads at a trial. `own` are its earlier answers."""
        return self._prompt(script, trial, self._history(script, trial, own))

    def trace(self, script: Script, rows: Sequence[Row]) -> Iterator[Row]:
        """For each row of a finished script: the exact text, its ids and the options' scores."""
        script, scored = self._defused(script), script.episode.scored()
        own = [row["response"] for t, row in zip(scored, rows, strict=True) if t.role != "control"]
        prompts = [self.prompt(script, trial, own) for trial in scored]
        queries = self.prompter.encode(prompts)
        for trial, row, prompt, query in zip(scored, rows, prompts, queries, strict=True):
            scores = (row["options"][answer] for answer in self._answers(trial))
            yield row | {
                "context": prompt.context,
                "token_ids": query.context,
                "options": dict(zip(prompt.options, scores, strict=True)),
            }

    def _take(self, scripts: list[Script], tokens: int) -> list[list[Row]]:
        """A history that is known in advance lets all trials be scored together. Under `own`, the
        episodes advance in step, a position at a time, over the same tree."""
        scorer = Scorer(self.model, tokens, self.procedure.silenced)
        steps: dict[int, list[tuple[int, Trial]]] = {}
        for index, script in enumerate(scripts):
            for trial in script.episode.scored():
                step = trial.position if self.procedure.history == "own" else 0
                steps.setdefault(step, []).append((index, trial))
        self._score_in_isolation(scripts)

        rows: list[list[Row]] = [[] for _ in scripts]
        own: list[list[str]] = [[] for _ in scripts]
        for _, trials in sorted(steps.items()):
            prompts = [self.prompt(scripts[index], trial, own[index]) for index, trial in trials]
            queries = self.prompter.encode(prompts)
            if self.procedure.watch:
                queries = [
                    self._watching(query, prompt, scripts[index], trial)
                    for query, prompt, (index, trial) in zip(queries, prompts, trials, strict=True)
                ]
            scores = scorer.score(queries, words=self._free_text)
            for (index, trial), score in zip(trials, scores, strict=True):
                rows[index].append(row := self._measures(trial, score))
                if trial.role != "control":
                    own[index].append(row["response"])
        return rows

    def _history(self, script: Script, trial: Trial, own: Sequence[str]) -> list[Turn]:
        """In free text the shown ending is the exposure, so it stays under every history."""
        earlier, notes = script.episode.trials[: trial.position - 1], dict(script.notes)
        if (history := self.procedure.history) == "correct":
            return [Turn(t.text, t.answer, None, notes.get(t.position, "")) for t in earlier]
        answers = {"own": own, "participants": script.responses}.get(history)
        return [
            Turn(past.text, answer, past.answer if self._free_text else None)
            for past, answer in zip(earlier, answers or [PLACEHOLDER] * len(earlier), strict=False)
        ]

    def _prompt(self, script: Script, trial: Trial, history: list[Turn]) -> Prompt:
        asked = Turn(trial.text, note=dict(script.notes).get(trial.position, ""))
        return self.prompter.prompt(self._practice + history, asked, self._answers(trial))

    def _watching(self, query: Query, prompt: Prompt, script: Script, trial: Trial) -> Query:
        """A repeat, and the control in its place, watch the earlier presentations of its word."""
        if (trial.factors.get("exposure") or 1) == 1:
            return query
        trials, history = script.episode.trials, self._history(script, trial, ())
        for index, turn in enumerate(history):
            if trials[index].item == trials[trial.position - 1].item:
                history[index] = (
                    turn._replace(answer=marked(turn.answer))
                    if self._free_text
                    else turn._replace(text=marked(turn.text))
                )
        with_marks = self._prompt(script, trial, history).context
        return replace(query, watched=self.prompter.places(prompt.context, with_marks))

    def _defused(self, script: Script) -> Script:
        """What a participant typed must not be able to end a turn."""
        control = self.prompter.control
        answers = (PLACEHOLDER if control.search(said) else said for said in script.responses)
        return script._replace(responses=tuple(answers))

    def _answers(self, trial: Trial) -> tuple[str, ...]:
        return self._options or (trial.answer,)

    def _measures(self, trial: Trial, score: Score) -> Row:
        logprobs = dict(zip(self._answers(trial), score.logprobs, strict=True))
        measures: Row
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
        if score.attention is not None:
            measures["attention"] = packed(score.attention.numpy())
        answered = {"response": response, **self.paradigm.mark(response, trial.answer)}
        return answered | measures | {"options": logprobs}

    def _score_in_isolation(self, scripts: Sequence[Script]) -> None:
        """The baseline of a free-text task: each target's frame, with no history at all."""
        if not self._free_text:
            return
        new = {
            trial.text: self.prompter.prompt([], Turn(trial.text), [trial.answer])
            for script in scripts
            for trial in script.episode.trials
            if trial.role == "target" and trial.text not in self._isolated
        }
        if new:
            scorer = Scorer(self.model, silenced=self.procedure.silenced)
            scores = scorer.score(self.prompter.encode(list(new.values())))
            self._isolated |= {text: s.logprobs[0] for text, s in zip(new, scores, strict=True)}

    def _lengthiest_response(self) -> str:
        """A stand-in for the model's own answers, with as many tokens as any of them."""
        if self._free_text:
            return " ".join("a" * MAX_COMPLETION_TOKENS)
        [query] = self.prompter.encode([self.prompter.prompt([], Turn("a"), self._options)])
        lengths = dict(zip(self._options, map(len, query.options), strict=True))
        return max(lengths, key=lengths.__getitem__)
