"""One unpadded, uncached float32 forward pass for each option, with none of cotrial's code."""

import json
import re
from functools import partial

import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from cotrial import workflows

TOLERANCE = 1e-3


class Oracle:
    def __init__(self, source, dtype=torch.float32, attention="eager"):
        self.tokenizer = AutoTokenizer.from_pretrained(source)
        self.model = AutoModelForCausalLM.from_pretrained(
            source, dtype=dtype, attn_implementation=attention
        )

    def ids(self, text, chat=False):
        return self.tokenizer(text, add_special_tokens=not chat)["input_ids"]

    @torch.inference_mode()
    def next_logprobs(self, ids):
        """[position, vocabulary]"""
        return self.model(torch.tensor([ids]), use_cache=False).logits[0].log_softmax(-1)

    def logprob(self, context, option, chat=False):
        return self.logprob_from(len(self.ids(context, chat)), self.ids(context + option, chat))

    def logprob_from(self, start, ids):
        """Of the tokens from place `start` on."""
        logprobs = self.next_logprobs(ids)
        return sum(logprobs[index - 1, ids[index]].item() for index in range(start, len(ids)))

    def word_logprob(self, context, option, chat=False):
        ids = self.ids(context + option, chat)
        tokenizer, last = self.tokenizer, ids[-1:]
        start = len(tokenizer.decode(last))
        texts = tokenizer.batch_decode([[*last, token] for token in range(len(tokenizer))])
        ends = [t for t, text in enumerate(texts) if re.match(r"[^\w'’\ufffd-]|_", text[start:])]
        boundary = self.next_logprobs(ids)[-1, ends].logsumexp(0).item()
        return self.logprob(context, option, chat) + boundary

    def greedy_text(self, context, chat=False):
        ids, new = self.ids(context, chat), []
        for _ in range(8):
            new.append(self.next_logprobs(ids + new)[-1].argmax().item())
        return self.tokenizer.decode(new)

    def check(self, lines, chat=False):
        """Every line of a trace has this oracle's ids and scores."""
        assert lines
        for line in lines:
            assert line["token_ids"] == self.ids(line["context"], chat)
            expected = {o: self.logprob(line["context"], o, chat) for o in line["options"]}
            assert line["options"] == pytest.approx(expected, abs=TOLERANCE)


def traced(study, model, tuning="base", command=workflows.run, **options):
    """Run a model, and give the lines of its trace."""
    path = study / "trace.jsonl"
    command(study, [str(model)], tuning=tuning, trace=path, **{"device": "cpu", **options})
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def probed(kind, study, model, tuning="base", **options):
    return traced(study, model, tuning, partial(workflows.probe, kind), **options)
