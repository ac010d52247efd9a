#!/usr/bin/env python3
"""smollm2_to_gguf.py OUT.gguf: fetches SmolLM2-135M-Instruct, and writes it in f16."""

import json
import sys
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from huggingface_hub import hf_hub_download


def fetch(name: str) -> Path:
    return Path(hf_hub_download("HuggingFaceTB/SmolLM2-135M-Instruct", name))


def fetch_json(name: str) -> Any:
    return json.loads(fetch(f"{name}.json").read_bytes())


def add_settings(writer: gguf.GGUFWriter, config: Any) -> None:
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_F16)
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])


def add_tokenizer(writer: gguf.GGUFWriter) -> None:
    tokenizer = fetch_json("tokenizer")
    vocabulary, merges = tokenizer["model"]["vocab"], tokenizer["model"]["merges"]
    special = {token["content"] for token in tokenizer["added_tokens"]}
    words = sorted(vocabulary, key=vocabulary.get)
    kinds = gguf.TokenType
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(words)
    writer.add_token_types([kinds.CONTROL if word in special else kinds.NORMAL for word in words])
    writer.add_token_merges([pair if isinstance(pair, str) else " ".join(pair) for pair in merges])
    writer.add_add_bos_token(False)
    writer.add_chat_template(fetch_json("tokenizer_config")["chat_template"])


def add_weights(writer: gguf.GGUFWriter, config: Any) -> None:
    raw = np.memmap(fetch("model.safetensors"), np.uint8, "r")
    start = 8 + int(raw[:8].view("<u8")[0])
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    rotated = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    for name, entry in json.loads(bytes(raw[8:start])).items():
        if name == "__metadata__":
            continue
        own_name = names.get_name(name, try_suffixes=(".weight",))
        if entry["dtype"] != "BF16" or not own_name:
            sys.exit(f"{name}, of type {entry['dtype']}, is not a weight that this script knows")
        first, end = entry["data_offsets"]
        bits = raw[start + first : start + end].view("<u2").astype("<u4") << 16
        weight = bits.view("<f4").reshape(entry["shape"])
        # The original rotates the halves of a head, and llama.cpp rotates neighbours.
        if heads := rotated.get(name.split(".")[-2]):
            weight = (
                weight.reshape(heads, 2, -1, weight.shape[1]).swapaxes(1, 2).reshape(weight.shape)
            )
        writer.add_tensor(own_name, weight.astype("<f2") if weight.ndim == 2 else weight)


def main(path: str) -> None:
    config = fetch_json("config")
    writer = gguf.GGUFWriter(path, "llama")
    add_settings(writer, config)
    add_tokenizer(writer)
    add_weights(writer, config)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    main(sys.argv[1]) if len(sys.argv) == 2 else sys.exit(__doc__)
