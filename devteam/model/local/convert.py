"""Converts a publisher's safetensors to a Q4_0 GGUF, without torch."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

from devteam.core.errors import UsageError

# By `model_type`: the GGUF architecture and llama.cpp's name for the pre-tokenizer.
_FAMILIES = {
    "smollm3": (gguf.MODEL_ARCH.SMOLLM3, "smaug-bpe"),
    "llama": (gguf.MODEL_ARCH.LLAMA, "smollm"),
    "granite": (gguf.MODEL_ARCH.GRANITE, "refact"),
}
_SMOLLM2_VOCABULARY = 49152
_STORED_TYPES = {"F64": "<f8", "F32": "<f4", "F16": "<f2", "BF16": "<u2"}


def require_convertible(config: dict[str, Any], name: str) -> None:
    family = config.get("model_type")
    # Other Llama-shaped models split text differently, and would convert to nonsense without an error.
    if family not in _FAMILIES or (family == "llama" and config.get("vocab_size") != _SMOLLM2_VOCABULARY):
        raise UsageError(
            f"Cannot convert {name}: devteam converts SmolLM2, SmolLM3 and Granite 3 models. "
            "Give a GGUF file or repository with --model local:NAME_OR_PATH."
        )


def convert(source: Path, target: Path, progress: Callable[[str], None]) -> None:
    config = json.loads((source / "config.json").read_bytes())
    require_convertible(config, source.name)
    architecture, pre_tokenizer = _FAMILIES[config["model_type"]]
    writer = gguf.GGUFWriter(target, gguf.MODEL_ARCH_NAMES[architecture])
    _add_shape(writer, config)
    _add_tokenizer(writer, source, config, pre_tokenizer)
    names = gguf.get_tensor_name_map(architecture, config["num_hidden_layers"])
    for shard in sorted(source.glob("model*.safetensors")):
        for name, weights in read_safetensors(shard):
            progress(f"converting {name}")
            gguf_name = names.get_name(name, try_suffixes=(".weight", ".bias"))
            if gguf_name is None:
                raise UsageError(f"Cannot convert {source}: the tensor {name} is unknown.")
            _add_tensor(writer, gguf_name, weights, config)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def read_safetensors(path: Path) -> Iterator[tuple[str, NDArray[np.float32]]]:
    """The file holds the length of a JSON header, that header, and then the tensors' bytes."""
    data = np.memmap(path, np.uint8, mode="r")
    header_end = 8 + int.from_bytes(data[:8].tobytes(), "little")
    if header_end > len(data):
        raise ValueError(f"{path.name} is not a whole safetensors file")
    header = json.loads(data[8:header_end].tobytes())
    for name in sorted(header.keys() - {"__metadata__"}):
        entry = header[name]
        start, end = entry["data_offsets"]
        values = np.frombuffer(data[header_end + start : header_end + end], _STORED_TYPES[entry["dtype"]])
        if entry["dtype"] == "BF16":  # numpy lacks this type, which is the upper half of a 32-bit float.
            values = (values.astype(np.uint32) << 16).view(np.float32)
        yield name, values.astype(np.float32).reshape(entry["shape"])


def _add_shape(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q4_0)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_vocab_size(config["vocab_size"])
    if config["model_type"] == "granite":
        writer.add_attention_scale(config["attention_multiplier"])
        writer.add_embedding_scale(config["embedding_multiplier"])
        writer.add_residual_scale(config["residual_multiplier"])
        writer.add_logit_scale(config["logits_scaling"])


def _add_tokenizer(writer: gguf.GGUFWriter, source: Path, config: dict[str, Any], pre_tokenizer: str) -> None:
    tokenizer = json.loads((source / "tokenizer.json").read_bytes())
    tokens = [f"[PAD{index}]" for index in range(config["vocab_size"])]
    types = [gguf.TokenType.UNUSED] * len(tokens)
    for token, index in tokenizer["model"]["vocab"].items():
        tokens[index], types[index] = token, gguf.TokenType.NORMAL
    for added in tokenizer["added_tokens"]:
        tokens[added["id"]] = added["content"]
        types[added["id"]] = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(pre_tokenizer)
    writer.add_token_list(tokens)
    writer.add_token_types(types)
    writer.add_token_merges(
        [pair if isinstance(pair, str) else " ".join(pair) for pair in tokenizer["model"]["merges"]]
    )
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    template = source / "chat_template.jinja"
    if template.exists():
        writer.add_chat_template(template.read_text(encoding="utf-8"))
    elif inline := json.loads((source / "tokenizer_config.json").read_bytes()).get("chat_template"):
        writer.add_chat_template(inline)


def _add_tensor(writer: gguf.GGUFWriter, name: str, weights: NDArray[np.float32], config: dict[str, Any]) -> None:
    if ".attn_q." in name or ".attn_k." in name:  # llama.cpp wants the rotary halves of each head interleaved.
        heads = config["num_attention_heads" if ".attn_q." in name else "num_key_value_heads"]
        halves = weights.reshape(heads, 2, weights.shape[0] // heads // 2, *weights.shape[1:])
        weights = halves.swapaxes(1, 2).reshape(weights.shape)
    if weights.ndim == 1:
        writer.add_tensor(name, weights)
        return
    is_embedding = name in ("token_embd.weight", "output.weight")
    kind = gguf.GGMLQuantizationType.Q8_0 if is_embedding else gguf.GGMLQuantizationType.Q4_0
    writer.add_tensor(name, gguf.quantize(weights, kind), raw_dtype=kind)
