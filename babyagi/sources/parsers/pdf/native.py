"""Calling a PDFium function for thousands of characters or page objects.

ctypes spends most of a call on converting arguments. These bindings declare no argument types and reuse converted
pointers, so an argument must be an `int` for a C int, or the result of `convert_address` for a pointer.
"""

import ctypes
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import repeat
from typing import Any

import numpy as np
import pypdfium2.raw as pdfium_api
from numpy.typing import NDArray

type Array = NDArray[Any]

_BUFFER_ROW_COUNT = 2048

convert_address: Callable[[int], Any] = ctypes.c_void_p.from_param


def get_handle(pdfium_object: Any) -> Any:
    """Returns the pointer argument for a pypdfium2 object, such as a page."""
    return convert_address(ctypes.addressof(pdfium_object.raw.contents))


@cache
def bind_function(name: str, result_type: Any = ctypes.c_int) -> Callable[..., Any]:
    """A `result_type` of `ctypes.c_size_t` returns a pointer as its address."""
    function_address = ctypes.cast(getattr(pdfium_api, name), ctypes.c_void_p).value
    assert function_address
    function: Any = ctypes.PYFUNCTYPE(result_type)(function_address)
    function.argtypes = None
    return function  # type: ignore[no-any-return]


def read_outputs(
    name: str, items: Sequence[Any], dtype: str, pointer_count: int, *, struct_length: int = 1, owner: Any = None
) -> Array:
    """Calls `name([owner,] item, *output_pointers)` for each of `items`, and returns one row of floats for each.

    Each of the `pointer_count` pointers addresses `struct_length` values of `dtype`. A failed call gives zeros.
    """
    buffer, pointers = _create_buffer(dtype, pointer_count, struct_length)
    owners: list[Iterable[Any]] = [] if owner is None else [repeat(owner)]
    outputs = np.empty((len(items), buffer.shape[1]))
    for start in range(0, len(items), _BUFFER_ROW_COUNT):
        batch = items[start : start + _BUFFER_ROW_COUNT]
        buffer[: len(batch)] = 0
        list(map(bind_function(name), *owners, batch, *pointers, strict=False))
        outputs[start : start + len(batch)] = buffer[: len(batch)]
    return outputs if np.isfinite(outputs).all() else np.nan_to_num(outputs, posinf=0, neginf=0)


@cache
def _create_buffer(dtype: str, pointer_count: int, struct_length: int) -> tuple[Array, list[list[Any]]]:
    buffer = np.zeros((_BUFFER_ROW_COUNT, pointer_count * struct_length), dtype)
    starts = (buffer.ctypes.data + index * struct_length * buffer.itemsize for index in range(pointer_count))
    return buffer, [
        list(map(convert_address, range(start, start + buffer.nbytes, buffer.strides[0]))) for start in starts
    ]
