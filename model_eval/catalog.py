"""Which model is meant: its exact revision, its tuning and its prompt format."""

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path

from cotrial.errors import CotrialError
from cotrial.provenance import content_hash
from cotrial.stimuli.model_settings import Format, Tuning
from cotrial.stimuli.settings import ModelChoice

GPU_SCALE = 16  # How much larger than a processor's a GPU's pieces of work must be.

MERGE_ADVICE = (
    "Merge it into its base model with peft's merge_and_unload(), and save that model in a folder "
    "of its own."
)
_ADAPTER_FILES = ("adapter_config.json", "adapter_model.safetensors", "adapter_model.bin")

# Families whose names say how a model was tuned. A chat template says nothing: some base
# checkpoints ship one.
_SIZE = r"[\d.]+[MB]"
_KNOWN = re.compile(
    rf"""
    ( HuggingFaceTB/SmolLM2?-{_SIZE} | Qwen/Qwen2(\.5)?-{_SIZE}
    | meta-llama/(Meta-)?Llama-3(\.\d)?-{_SIZE} ) (?P<instruct>-Instruct)?
    | mistralai/Mistral-7B(?P<mistral>-Instruct)?-v0\.\d
    | google/gemma(-[23])?-{_SIZE}(-pt|(?P<gemma>-it))?
    | Qwen/Qwen3-{_SIZE}(-Base|(?P<qwen3>))
    | (openai-community/)?gpt2(-medium|-large|-xl)? | distilbert/distilgpt2
    | EleutherAI/pythia-{_SIZE}(-deduped)?
    """,
    re.VERBOSE | re.IGNORECASE,
)


@dataclass(frozen=True)
class Checkpoint:
    name: str
    source: str  # A Hugging Face id, or a folder.
    revision: str  # A commit, or a fingerprint of the folder.
    tuning: Tuning
    format: Format


@dataclass(frozen=True)
class Loading:
    """How a checkpoint is loaded."""

    device: str | None = None
    dtype: str = "float32"
    trust_remote_code: bool = False


def known_tuning(model_id: str) -> Tuning | None:
    if (match := _KNOWN.fullmatch(model_id)) is None:
        return None
    return "base" if all(mark is None for mark in match.groupdict().values()) else "instruct"


def resolve(choice: ModelChoice, study_folder: Path) -> Checkpoint:
    """Pin a model to a revision. A relative folder is looked for in the study, then from here."""
    given = Path(choice.id).expanduser()
    folder = next((f for f in (study_folder / given, given) if f.is_dir()), None)
    if folder is None:
        name, source, revision = choice.id, choice.id, _commit_without_adapter(choice.id)
    else:
        for file in _ADAPTER_FILES:
            if (folder / file).exists():
                raise _adapter_refusal(choice.id, file)
        name, source, revision = folder.resolve().name, str(folder.resolve()), _fingerprint(folder)
    tuning = choice.tuning or known_tuning(choice.id)
    if tuning is None:
        raise CotrialError(
            f"Is {choice.id} a base or an instruct model? Pass --tuning base or --tuning instruct, "
            "or set `tuning` in its [[models]] entry in study.toml."
        )
    format_ = choice.format or ("chat" if tuning == "instruct" else "plain")
    return Checkpoint(name, source, revision, tuning, format_)


def hub_commit(model_id: str) -> str:
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import GatedRepoError

    try:
        return Path(hf_hub_download(model_id, "config.json")).parent.name
    except GatedRepoError:
        raise CotrialError(
            f"{model_id} is gated. Ask for access at https://huggingface.co/{model_id}, "
            "then run `hf auth login`."
        ) from None
    except (OSError, ValueError):
        raise CotrialError(
            f"'{model_id}' is not a folder, and could not be fetched from Hugging Face. "
            "Check its spelling and your connection."
        ) from None


def _commit_without_adapter(model_id: str) -> str:
    try:
        commit = hub_commit(model_id)
    except CotrialError:
        _refuse_hub_adapter(model_id, None)  # An adapter's own repository has no config.json.
        raise
    _refuse_hub_adapter(model_id, commit)
    return commit


def _refuse_hub_adapter(model_id: str, commit: str | None) -> None:
    from huggingface_hub import _CACHED_NO_EXIST, hf_hub_download, try_to_load_from_cache

    file = _ADAPTER_FILES[0]
    if commit and try_to_load_from_cache(model_id, file, revision=commit) is _CACHED_NO_EXIST:
        return
    try:
        hf_hub_download(model_id, file)
    except (OSError, ValueError):
        return
    raise _adapter_refusal(model_id, file) from None


def _adapter_refusal(model_id: str, file: str) -> CotrialError:
    """transformers applies an adapter if peft happens to be installed, and ignores it if not."""
    return CotrialError(
        f"{model_id} holds an adapter ({file}), which cotrial cannot apply. {MERGE_ADVICE}"
    )


def _fingerprint(folder: Path) -> str:
    """Configuration and tokenizer by content; weights, which are huge, by size and time."""
    weights = sorted(folder.glob("*.safetensors"))
    if not weights or not (folder / "config.json").is_file():
        raise CotrialError(
            f"{folder} needs a config.json and weights in .safetensors files, "
            "as `save_pretrained` writes them."
        )
    texts = sorted(f for f in folder.iterdir() if f.suffix in (".json", ".jinja", ".txt", ".model"))
    return content_hash(
        [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in weights]
        + [(file.name, hashlib.sha256(file.read_bytes()).hexdigest()) for file in texts]
    )
