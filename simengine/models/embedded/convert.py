"""A model's safetensors as an 8-bit GGUF file, without torch. It knows SmolLM2 and Granite.

The file's checksum is the model's identity in users' logs, so what is written must never change.
"""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np

SETTINGS_FILES = ("config.json", "tokenizer.json", "tokenizer_config.json")
_Q8 = gguf.GGMLQuantizationType.Q8_0
_PRE_TOKENIZERS = {"llama": "smollm", "granite": "gpt-2"}
_TODAY = "\nToday's Date: \" + strftime_now('%B %d, %Y') + \"."
"""In Granite's usual system message. With it, one prompt would have other answers tomorrow."""


def convert(source: Path, shards: list[str], target: Path, advance: Callable[[int, int], None]) -> None:
    config, tokenizer, chat = (json.loads((source / name).read_bytes()) for name in SETTINGS_FILES)
    writer = gguf.GGUFWriter(target, config["model_type"])
    _describe_network(writer, config)
    _describe_tokenizer(writer, config, tokenizer, chat["chat_template"].replace(_TODAY, ""))
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    for name, weights in _tensors([source / shard for shard in shards], advance):
        if count := heads.get(name.split(".")[-2]):
            # The hub keeps the two halves of each rotary pair apart; llama.cpp wants them side by side.
            weights = weights.reshape(count, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)
        new_name = names.get_name(name, try_suffixes=(".weight",)) or name
        if weights.ndim == 1:
            writer.add_tensor(new_name, weights)
        else:
            writer.add_tensor(new_name, gguf.quantize(weights, _Q8), raw_dtype=_Q8)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _describe_network(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    if config["model_type"] == "granite":
        writer.add_attention_scale(config["attention_multiplier"])
        writer.add_embedding_scale(config["embedding_multiplier"])
        writer.add_residual_scale(config["residual_multiplier"])
        writer.add_logit_scale(config["logits_scaling"])


def _describe_tokenizer(
    writer: gguf.GGUFWriter, config: dict[str, Any], tokenizer: dict[str, Any], template: str
) -> None:
    special = {token["content"]: token["id"] for token in tokenizer["added_tokens"]}
    vocabulary = tokenizer["model"]["vocab"] | special
    tokens = sorted(vocabulary, key=vocabulary.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(_PRE_TOKENIZERS[config["model_type"]])
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType["CONTROL" if one in special else "NORMAL"] for one in tokens])
    merges = tokenizer["model"]["merges"]
    writer.add_token_merges([one if isinstance(one, str) else " ".join(one) for one in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(template)


def _tensors(paths: list[Path], advance: Callable[[int, int], None]) -> Iterator[tuple[str, np.ndarray]]:
    """NumPy has no bfloat16, but that is just the top half of a float32."""
    found: dict[str, tuple[np.ndarray, Any]] = {}
    for path in paths:
        file = np.memmap(path, np.uint8, "r")
        start = 8 + int.from_bytes(file[:8].tobytes(), "little")
        header = json.loads(file[8:start].tobytes())
        found |= {name: (file[start:], tensor) for name, tensor in header.items() if name != "__metadata__"}
    for done, name in enumerate(sorted(found), start=1):
        data, tensor = found[name]
        if tensor["dtype"] != "BF16":
            raise ValueError(f"{name} is {tensor['dtype']}, not BF16")
        halves = np.asarray(data[slice(*tensor["data_offsets"])]).view("<u2")
        yield name, (halves.astype("<u4") << 16).view("<f4").reshape(tensor["shape"])
        advance(done, len(found))
