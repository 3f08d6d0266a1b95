"""Tiny random models. Their weights are large, so that any mistake shows in the scores."""

from functools import cache

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

from cotrial.stimuli.designs.repetition.scaffold import STARTER

TEMPLATE = (
    "{{ bos_token }}{% for m in messages %}<|turn|>{{ m.role }}\n{{ m.content }}<|end|>\n"
    "{% endfor %}{% if add_generation_prompt %}<|turn|>assistant\n{% endif %}"
)
WINDOW = 12
_SHAPE = {
    "hidden_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "initializer_range": 0.5,
    "bos_token_id": 0,
    "eos_token_id": 2,
    "pad_token_id": 2,
}
_GROUPED = {"intermediate_size": 48, "num_key_value_heads": 2, "max_position_embeddings": 2048}
_MIXED = {"sliding_window": WINDOW, "layer_types": ["sliding_attention", "full_attention"]}
_GEMMA = _GROUPED | {"head_dim": 16}
_SPECIFIC = {
    "llama": _GROUPED,
    "mistral": _GROUPED | {"sliding_window": WINDOW},
    "qwen2": _GROUPED | _MIXED | {"use_sliding_window": True},
    "qwen3": _GEMMA | _MIXED | {"use_sliding_window": True},
    "smollm3": _GROUPED | _MIXED | {"use_sliding_window": True, "no_rope_layers": [1, 0]},
    "gemma": _GEMMA,
    "gemma2": _GEMMA | _MIXED | {"attn_logit_softcapping": 2.0, "final_logit_softcapping": 5.0},
    "gemma3_text": _GEMMA | _MIXED,
    "gpt2": {"scale_attn_by_inverse_layer_idx": True},
    "gpt_neox": {"intermediate_size": 48},
    "olmo": _GROUPED,
    "olmo2": _GROUPED,
    "phi": _GROUPED,
    "phi3": _GROUPED | {"sliding_window": WINDOW},
    "qwen3_moe": _GEMMA | {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 16},
    "bloom": {},
    "gpt_neo": {"attention_types": [[["global", "local"], 1]], "window_size": WINDOW},
    "mamba": {"state_size": 4},
    "bert": {"intermediate_size": 48},
}


@cache
def _trained(style):
    tokenizer = Tokenizer(models.BPE())
    if style == "bytes":
        tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        tokenizer.decoder = decoders.ByteLevel()
        alphabet = pre_tokenizers.ByteLevel.alphabet()
    else:  # As SentencePiece does it: a word's space is part of it, and dropped at the start.
        tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
            [pre_tokenizers.Split("\n", "isolated"), pre_tokenizers.Metaspace("▁", "first")]
        )
        tokenizer.decoder = decoders.Metaspace("▁", "first")
        alphabet = ["\n", *map(chr, range(32, 127))]
    trainer = trainers.BpeTrainer(
        vocab_size=700,
        special_tokens=["<s>", "<|turn|>", "<|end|>"],
        initial_alphabet=alphabet,
        show_progress=False,
    )
    texts = [path.read_text(encoding="utf-8") for path in sorted(STARTER.glob("*.csv"))]
    tokenizer.train_from_iterator([*texts, " living user assistant" * 50], trainer)
    return tokenizer.to_str()


def save_tiny_model(
    folder,
    architecture,
    template=TEMPLATE,
    style="bytes",
    wrap="<s> $A",
    seed=0,
    window=WINDOW,
    **changes,
):
    backend = Tokenizer.from_str(_trained(style))
    backend.post_processor = processors.TemplateProcessing(
        single=wrap, special_tokens=[("<s>", 0), ("<|end|>", 2)]
    )
    # The pad token is the end of a turn, as it often is.
    tokenizer = PreTrainedTokenizerFast(
        tokenizer_object=backend, bos_token="<s>", eos_token="<|end|>", pad_token="<|end|>"
    )
    tokenizer.chat_template = template
    tokenizer.save_pretrained(folder)

    shape = _SHAPE | {"vocab_size": len(tokenizer) + 4}
    shape |= _SPECIFIC["gemma3_text" if architecture == "gemma3" else architecture]
    if "sliding_window" in shape:
        shape["sliding_window"] = window
    if architecture == "gemma3":  # The larger Gemma 3 models come with a vision tower.
        vision = {"hidden_size": 8, "num_attention_heads": 1, "num_hidden_layers": 1}
        vision |= {"intermediate_size": 8, "image_size": 16, "patch_size": 8}
        settings = {"text_config": shape, "vision_config": vision, "mm_tokens_per_image": 4}
        settings["initializer_range"] = 0.5
    else:
        settings = shape
    torch.manual_seed(seed)
    config = AutoConfig.for_model(architecture, **settings | changes)
    AutoModelForCausalLM.from_config(config).save_pretrained(folder)
