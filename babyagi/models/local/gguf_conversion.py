"""Converts Llama-style safetensors to one Q8_0 GGUF file, one tensor at a time."""

import json
import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

from babyagi.errors import SettingsError
from babyagi.models.local.gguf_tokenizer import add_vocabulary

_NUMPY_DTYPES = {"BF16": "<u2", "F16": "<f2", "F32": "<f4"}
_Q8_0 = gguf.GGMLQuantizationType.Q8_0
_Q8_0_BLOCK_SIZE = gguf.GGML_QUANT_SIZES[_Q8_0][0]


def _make_conversion_error(name: str, reason: object) -> SettingsError:
    return SettingsError(f"{name} cannot be converted: {reason}. Use a GGUF version of it.")


def read_config(path: Path, name: str) -> dict[str, Any]:
    """Return the parsed config.json with normalized "rope" options. Raise SettingsError if it is unsupported."""
    try:
        config: dict[str, Any] = json.loads(path.read_bytes())
    except ValueError as error:
        raise _make_conversion_error(name, f"its config.json is not JSON ({error})") from error
    if config.get("model_type") not in ("llama", "mistral"):
        raise _make_conversion_error(name, f"its architecture is {config.get('model_type')}, not Llama or Mistral")
    if "quantization_config" in config:
        raise _make_conversion_error(name, "its weights are already quantized")
    rope = {"rope_theta": config.get("rope_theta", 10000), **(config.get("rope_parameters") or {})}
    rope |= config.get("rope_scaling") or {}
    if rope.setdefault("rope_type", rope.get("type", "default")) not in ("default", "linear", "llama3"):
        raise _make_conversion_error(name, f"it scales positions by {rope['rope_type']}")
    return config | {"rope": rope}


@dataclass(frozen=True)
class _Tensor:
    name: str
    file: Path
    offset: int
    dtype: str
    shape: tuple[int, ...]

    @property
    def byte_count(self) -> int:
        return math.prod(self.shape) * np.dtype(_NUMPY_DTYPES[self.dtype]).itemsize

    @property
    def is_quantized(self) -> bool:
        return len(self.shape) == 2 and self.shape[1] % _Q8_0_BLOCK_SIZE == 0


def convert_to_gguf(name: str, shards: list[Path], output_path: Path, on_progress: Callable[[int, int], None]) -> None:
    """Convert the tensors in `shards` to `output_path`, using the config and tokenizer in the shards' directory."""
    model_directory = shards[0].parent
    config = read_config(model_directory / "config.json", name)
    writer = gguf.GGUFWriter(output_path, "llama")
    try:
        writer.add_name(name)
        _add_hyperparameters(writer, config)
        add_vocabulary(writer, model_directory, config["vocab_size"])
        _write_tensors(writer, config, [tensor for shard in shards for tensor in _iter_tensors(shard)], on_progress)
    except KeyError as error:
        raise _make_conversion_error(name, f"its files do not give {error}") from error
    except ValueError as error:
        raise _make_conversion_error(name, error) from error
    finally:
        writer.close()


def _get_head_size(config: dict[str, Any]) -> int:
    return int(config.get("head_dim") or config["hidden_size"] // config["num_attention_heads"])


def _add_hyperparameters(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config.get("num_key_value_heads") or config["num_attention_heads"])
    writer.add_key_length(_get_head_size(config))
    writer.add_value_length(_get_head_size(config))
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_dimension_count(_get_head_size(config))
    writer.add_rope_freq_base(config["rope"]["rope_theta"])
    if config["rope"]["rope_type"] == "linear":
        writer.add_rope_scaling_type(gguf.RopeScalingType.LINEAR)
        writer.add_rope_scaling_factor(config["rope"]["factor"])


def _iter_tensors(shard: Path) -> Iterator[_Tensor]:
    file_size = shard.stat().st_size
    corrupt_file_error = ValueError(f"{shard.name} is cut short or is not a safetensors file")
    with shard.open("rb") as file:
        data_offset = 8 + int.from_bytes(file.read(8), "little")
        if data_offset > file_size:
            raise corrupt_file_error
        header = json.loads(file.read(data_offset - 8))
    for name, entry in header.items():
        if name == "__metadata__" or name.endswith("rotary_emb.inv_freq"):
            continue
        if entry["dtype"] not in _NUMPY_DTYPES:
            raise ValueError(f"its weights are stored as {entry['dtype']}")
        if data_offset + entry["data_offsets"][1] > file_size:
            raise corrupt_file_error
        yield _Tensor(name, shard, data_offset + entry["data_offsets"][0], entry["dtype"], tuple(entry["shape"]))


def _write_tensors(
    writer: gguf.GGUFWriter, config: dict[str, Any], tensors: list[_Tensor], on_progress: Callable[[int, int], None]
) -> None:
    name_map = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for tensor in tensors:
        name = name_map.get_name(tensor.name, try_suffixes=(".weight", ".bias"))
        if name is None:
            raise ValueError(f"a Llama has no tensor {tensor.name}")
        quantization_type = _Q8_0 if tensor.is_quantized else gguf.GGMLQuantizationType.F32
        byte_count = math.prod(gguf.quant_shape_to_byte_shape(tensor.shape, quantization_type))
        writer.add_tensor_info(name, tensor.shape, np.dtype(np.float32), byte_count, raw_dtype=quantization_type)
    rope_factors = _compute_llama3_rope_factors(config) if config["rope"]["rope_type"] == "llama3" else None
    if rope_factors is not None:
        writer.add_tensor_info("rope_freqs.weight", rope_factors.shape, rope_factors.dtype, rope_factors.nbytes)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    bytes_done = 0
    total_bytes = sum(tensor.byte_count for tensor in tensors)
    for tensor in tensors:
        on_progress(bytes_done, total_bytes)
        writer.write_tensor_data(_encode_tensor(tensor, _get_head_size(config)))
        bytes_done += tensor.byte_count
    if rope_factors is not None:
        writer.write_tensor_data(rope_factors)
    on_progress(total_bytes, total_bytes)


def _encode_tensor(tensor: _Tensor, head_size: int) -> NDArray[Any]:
    values = np.fromfile(tensor.file, _NUMPY_DTYPES[tensor.dtype], math.prod(tensor.shape), offset=tensor.offset)
    if re.search(r"\.[qk]_proj\.", tensor.name):
        # Transformers rotates the two halves of a head against each other, and llama.cpp its neighbouring rows.
        values = values.reshape(-1, 2, head_size // 2, *tensor.shape[1:]).swapaxes(1, 2)
    values = values.reshape(tensor.shape)

    def to_float32(rows: NDArray[Any]) -> NDArray[np.float32]:
        # A bfloat16 is the upper half of a float32.
        return (rows.astype(np.uint32) << 16).view(np.float32) if tensor.dtype == "BF16" else rows.astype(np.float32)

    if not tensor.is_quantized:
        return to_float32(values)
    return np.concatenate(
        [gguf.quantize(to_float32(values[row : row + 256]), _Q8_0) for row in range(0, len(values), 256)]
    )


def _compute_llama3_rope_factors(config: dict[str, Any]) -> NDArray[np.float32]:
    """Return the divisor of each RoPE frequency: the full factor for low frequencies, and 1 for high ones."""
    rope = config["rope"]
    head_size = _get_head_size(config)
    wavelengths = 2 * np.pi * rope["rope_theta"] ** (np.arange(0, head_size, 2) / head_size)
    rotation_counts = rope["original_max_position_embeddings"] / wavelengths
    smoothing = np.clip(
        (rotation_counts - rope["low_freq_factor"]) / (rope["high_freq_factor"] - rope["low_freq_factor"]), 0, 1
    )
    return np.asarray(1 / ((1 - smoothing) / rope["factor"] + smoothing), np.float32)
