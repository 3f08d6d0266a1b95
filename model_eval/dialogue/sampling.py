"""Sampled continuations of many prompts at once.

Each continuation has random numbers of its own, so it is the same whatever shares its batch, and
after an interruption. A checkpoint's generation defaults play no part, but for its stop tokens.
"""

import random
from collections.abc import Sequence
from typing import Any

import torch
from transformers import GenerationConfig, LogitsProcessorList, StoppingCriteriaList

from cotrial.errors import CotrialError
from cotrial.model_eval.backends.tree.passes import TreePasses
from cotrial.model_eval.backends.tree.token_tree import TokenTree
from cotrial.model_eval.loading import LanguageModel
from cotrial.stimuli.dialogues.protocol import Sampling, is_over

_PADDED_BATCH = 16


class Continuation:
    def __init__(self, prompt: list[int], seed: str) -> None:
        self.prompt, self.random = prompt, random.Random(seed)
        self.tokens: list[int] = []
        self.text = ""
        self.finished = False


def sampled(logits: torch.Tensor, uniforms: Sequence[float], sampling: Sampling) -> list[int]:
    """A token for each row: temperature, then top-k, then top-p, as transformers applies them."""
    top, tokens = logits.float().topk(min(sampling.top_k, logits.shape[-1]))  # [row, k]
    probabilities = (top.cpu().double() / sampling.temperature).softmax(-1)
    if probabilities.isnan().any():
        raise CotrialError("The model gave NaN. Try --dtype float32.")
    before = probabilities.cumsum(-1) - probabilities
    cumulative = (probabilities * (before < sampling.top_p)).cumsum(-1)
    points = torch.tensor(uniforms, dtype=torch.float64)[:, None] * cumulative[:, -1:]
    chosen: list[int] = (
        tokens.cpu().gather(1, torch.searchsorted(cumulative, points))[:, 0].tolist()
    )
    return chosen


class Sampler:
    """It keeps what it has computed, for prompts that share a prefix: make one for each batch."""

    def __init__(
        self,
        model: LanguageModel,
        sampling: Sampling,
        expected_tokens: int,
        end_of_turn: int | None = None,
    ) -> None:
        self.model, self.sampling = model, sampling
        self._stops = {*model.stop_tokens, end_of_turn}
        self._passes = TreePasses(model, TokenTree(), expected_tokens)

    @torch.inference_mode()
    def finish(self, continuations: Sequence[Continuation]) -> None:
        if self.model.takes_trees:
            self._on_tree(continuations)
        else:
            by_length = sorted(continuations, key=lambda each: len(each.prompt))
            for start in range(0, len(by_length), _PADDED_BATCH):
                self._padded(by_length[start : start + _PADDED_BATCH])

    def _extend(self, continuations: Sequence[Continuation], logits: torch.Tensor) -> list[int]:
        tokens = sampled(logits, [each.random.random() for each in continuations], self.sampling)
        for each, token in zip(continuations, tokens, strict=True):
            if each.finished or token in self._stops:
                each.finished = True
                continue
            each.tokens.append(token)
            each.text = self.model.tokenizer.decode(each.tokens, skip_special_tokens=True)
            each.finished = len(each.tokens) == self.sampling.max_new_tokens or is_over(each.text)
        return tokens

    def _on_tree(self, continuations: Sequence[Continuation]) -> None:
        tree = self._passes.tree
        tips = {each: tree.add(each.prompt) for each in continuations}
        while tips:
            waiting: dict[int, list[Continuation]] = {}
            for each, node in tips.items():
                waiting.setdefault(node, []).append(each)
            for nodes, logits in self._passes.logits(waiting):
                rows = [row for row, node in enumerate(nodes) for _ in waiting[node]]
                self._extend([each for node in nodes for each in waiting[node]], logits[rows])
            tips = {
                each: tree.add(each.tokens[-1:], node)
                for each, node in tips.items()
                if not each.finished
            }

    def _padded(self, continuations: Sequence[Continuation]) -> None:
        """For other architectures, transformers runs the loop, with their own kind of cache."""
        width, device = len(continuations[-1].prompt), self.model.device
        ids = [[0] * (width - len(each.prompt)) + each.prompt for each in continuations]
        mask = [[0] * (width - len(each.prompt)) + [1] * len(each.prompt) for each in continuations]

        def choose(_: torch.Tensor, logits: torch.Tensor) -> torch.Tensor:
            tokens = torch.tensor(self._extend(continuations, logits), device=device)
            return torch.zeros_like(logits).scatter_(1, tokens[:, None], 1)

        def finished(*_: Any, **__: Any) -> torch.Tensor:
            return torch.tensor([each.finished for each in continuations], device=device)

        self.model.network.generate(
            input_ids=torch.tensor(ids, device=device),
            attention_mask=torch.tensor(mask, device=device),
            generation_config=GenerationConfig(max_new_tokens=self.sampling.max_new_tokens),
            logits_processor=LogitsProcessorList([choose]),
            stopping_criteria=StoppingCriteriaList([finished]),
        )
