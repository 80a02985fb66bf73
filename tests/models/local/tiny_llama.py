"""A Llama with random weights in the Transformers file format, and a reference forward pass."""

import json

import numpy as np

PLAIN_TEMPLATE = "{% for m in messages %}<s>{{ m.role }}\n{{ m.content }}</s>\n{% endfor %}<s>assistant\n"
TOOL_TEMPLATE = (
    "{% for tool in tools or [] %}{{ tool | tojson }}\n{% endfor %}"
    "{% for m in messages %}<s>{{ m.role }}\n{{ m.content or '' }}"
    "{% for call in m.tool_calls or [] %}<tool_call>{{ call.function | tojson }}</tool_call>{% endfor %}"
    "</s>\n{% endfor %}{% if add_generation_prompt %}<s>assistant\n{% endif %}"
)
SPECIAL_TOKENS = ["<unk>", "<s>", "</s>"]
VOCABULARY_SIZE = 288
HIDDEN_SIZE = 64
HEAD_COUNT = 4
KV_HEAD_COUNT = 2
HEAD_SIZE = 16
LAYER_COUNT = 2


def build_tokenizer(sentencepiece):
    if sentencepiece:
        base_tokens = [f"<0x{byte:02X}>" for byte in range(256)] + ["▁", "a", "b", "c"]
    else:
        base_tokens = [chr(code) for code in (*range(33, 127), *range(161, 173), *range(174, 324))]
    tokens = [*SPECIAL_TOKENS, *base_tokens, "ab", "bc"]
    return {
        "added_tokens": [
            {"id": token_id, "content": text, "special": True} for token_id, text in enumerate(SPECIAL_TOKENS)
        ],
        "pre_tokenizer": None if sentencepiece else {"type": "ByteLevel"},
        "model": {
            "type": "BPE",
            "byte_fallback": sentencepiece,
            "vocab": {text: token_id for token_id, text in enumerate(tokens)},
            "merges": [["b", "c"], ["a", "b"]],
        },
    }


def _generate_weights():
    shapes = {
        "model.embed_tokens": (VOCABULARY_SIZE, HIDDEN_SIZE),
        "model.norm": (HIDDEN_SIZE,),
        "lm_head": (VOCABULARY_SIZE, HIDDEN_SIZE),
    }
    layer = {
        "input_layernorm": (HIDDEN_SIZE,),
        "self_attn.q_proj": (HIDDEN_SIZE, HIDDEN_SIZE),
        "self_attn.k_proj": (KV_HEAD_COUNT * HEAD_SIZE, HIDDEN_SIZE),
        "self_attn.v_proj": (KV_HEAD_COUNT * HEAD_SIZE, HIDDEN_SIZE),
        "self_attn.o_proj": (HIDDEN_SIZE, HIDDEN_SIZE),
        "post_attention_layernorm": (HIDDEN_SIZE,),
        "mlp.gate_proj": (80, HIDDEN_SIZE),
        "mlp.up_proj": (80, HIDDEN_SIZE),
        "mlp.down_proj": (HIDDEN_SIZE, 80),  # Not whole blocks of 32, so it cannot be quantized.
    }
    shapes |= {
        f"model.layers.{layer_index}.{name}": shape
        for layer_index in range(LAYER_COUNT)
        for name, shape in layer.items()
    }
    rng = np.random.default_rng(1)
    return {name: rng.normal(len(shape) == 1, 0.15, shape).astype("<f4") for name, shape in shapes.items()}


WEIGHTS = _generate_weights()


def write_model(directory, *, dtype="BF16", shards=1, sentencepiece=False, template=PLAIN_TEMPLATE, **settings):
    config = {
        "model_type": "llama",
        "vocab_size": VOCABULARY_SIZE,
        "hidden_size": HIDDEN_SIZE,
        "intermediate_size": 80,
        "num_attention_heads": HEAD_COUNT,
        "num_key_value_heads": KV_HEAD_COUNT,
        "num_hidden_layers": LAYER_COUNT,
        "max_position_embeddings": 512,
        "rms_norm_eps": 1e-5,
        "rope_theta": 1000,
    }
    documents = {
        "config.json": config | settings,
        "tokenizer.json": build_tokenizer(sentencepiece),
        "tokenizer_config.json": {"bos_token": "<s>", "eos_token": "</s>", "chat_template": template},
    }
    directory.mkdir(parents=True, exist_ok=True)
    for name, document in documents.items():
        (directory / name).write_text(json.dumps(document))
    for shard in range(shards):
        header = {"__metadata__": {"format": "pt"}}
        data = b""
        for name, values in list(WEIGHTS.items())[shard::shards]:
            values_by_dtype = {
                "BF16": (values.view("<u4") >> 16).astype("<u2"),
                "F16": values.astype("<f2"),
                "F32": values,
            }
            start = len(data)
            data = data + values_by_dtype[dtype].tobytes()
            header[f"{name}.weight"] = {"dtype": dtype, "shape": values.shape, "data_offsets": [start, len(data)]}
        header_bytes = json.dumps(header).encode()
        name = "model.safetensors" if shards == 1 else f"model-{shard + 1:05}-of-{shards:05}.safetensors"
        (directory / name).write_bytes(len(header_bytes).to_bytes(8, "little") + header_bytes + data)
    return directory


def compute_next_token_logprobs(tokens, rope_factors=1.0):
    """Run the forward pass in Transformers' layout. `rope_factors` divides the rotary frequencies."""
    angles = np.outer(np.arange(len(tokens)), 1000 ** -(np.arange(0, HEAD_SIZE, 2) / HEAD_SIZE) / rope_factors)
    cos = np.cos(angles)
    sin = np.sin(angles)

    def apply_rms_norm(hidden_states, name):
        return hidden_states / np.sqrt((hidden_states**2).mean(-1, keepdims=True) + 1e-5) * WEIGHTS[name]

    def split_heads(hidden_states):
        head_states = hidden_states.reshape(len(tokens), -1, HEAD_SIZE).swapaxes(0, 1)
        return head_states.repeat(HEAD_COUNT // len(head_states), axis=0)

    def apply_rope(hidden_states):
        first_half, second_half = np.split(hidden_states, 2, axis=-1)
        return np.concatenate([first_half * cos - second_half * sin, second_half * cos + first_half * sin], axis=-1)

    hidden_states = WEIGHTS["model.embed_tokens"][tokens]
    for layer in (f"model.layers.{layer_index}." for layer_index in range(LAYER_COUNT)):
        normalized_states = apply_rms_norm(hidden_states, layer + "input_layernorm")
        q, k, v = (split_heads(normalized_states @ WEIGHTS[f"{layer}self_attn.{part}_proj"].T) for part in "qkv")
        attention = np.tril(np.exp(apply_rope(q) @ apply_rope(k).swapaxes(1, 2) / HEAD_SIZE**0.5))
        attention_output = (attention / attention.sum(-1, keepdims=True)) @ v
        hidden_states = (
            hidden_states
            + attention_output.swapaxes(0, 1).reshape(-1, HIDDEN_SIZE) @ WEIGHTS[layer + "self_attn.o_proj"].T
        )
        normalized_states = apply_rms_norm(hidden_states, layer + "post_attention_layernorm")
        gate, up = (normalized_states @ WEIGHTS[f"{layer}mlp.{part}_proj"].T for part in ("gate", "up"))
        hidden_states = hidden_states + (gate / (1 + np.exp(-gate)) * up) @ WEIGHTS[layer + "mlp.down_proj"].T
    logits = apply_rms_norm(hidden_states[-1], "model.norm") @ WEIGHTS["lm_head"].T
    return logits - np.log(np.exp(logits).sum())
