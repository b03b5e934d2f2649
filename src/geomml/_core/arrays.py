"""The few places where NumPy, SciPy's sparse arrays and other array libraries must be told apart."""

import sys
from collections.abc import Iterator
from typing import Any, TypeAlias

import array_api_compat
import numpy as np

from geomml._kernels.interface import Floats, Ints

Array: TypeAlias = Any  # an array of any library that follows the array API standard

BLOCK_CELLS = 1 << 22  # 32 MB of float64


def is_dask(value: object) -> bool:
    # An xarray has the method too, whatever holds its values, and is read as a NumPy array is.
    return hasattr(value, "__dask_graph__") and hasattr(value, "to_delayed")


def is_sparse(value: object) -> bool:
    """Without loading SciPy, which would take `geomml predict` longer than all its own work."""
    sparse = sys.modules.get("scipy.sparse")
    return hasattr(sparse, "issparse") and bool(sparse.issparse(value))  # type: ignore[union-attr]


def is_tensor(value: object) -> bool:
    """Whether this is an in-memory array of a library other than NumPy."""
    if isinstance(value, np.ndarray | np.generic) or is_dask(value):
        return False
    return bool(array_api_compat.is_array_api_obj(value))


def is_immutable(array: Array) -> bool:
    return bool(array_api_compat.is_jax_array(array))


def namespace(array: Array) -> Any:
    return array_api_compat.array_namespace(array) if is_tensor(array) else np


def detached(array: Array) -> Array:
    """The same values outside PyTorch's autograd graph."""
    return array.detach() if array_api_compat.is_torch_array(array) else array


def to_host(array: Any) -> np.ndarray:
    """Floats of a kind that NumPy lacks, such as bfloat16, become float32."""
    if not is_tensor(array) or is_immutable(array):
        array = np.asarray(array)
        is_narrow = array.dtype.type.__name__.startswith(("bfloat", "float8", "float4"))  # `dtype.name` is slow.
        return array.astype(np.float32) if is_narrow else array
    if array_api_compat.is_torch_array(array):
        narrow = array.is_floating_point() and array.element_size() < 4
        return (array.float() if narrow else array).detach().cpu().numpy()
    if array_api_compat.is_cupy_array(array):
        return array.get()
    return np.from_dlpack(array, device="cpu")


def widest_float(array: Array) -> Any:
    """float64, or float32 on a device that has nothing wider."""
    if not is_tensor(array):
        return np.float64
    xp = namespace(array)
    offered = xp.__array_namespace_info__().dtypes(device=array_api_compat.device(array))
    return xp.float64 if "float64" in offered else xp.float32


def epsilon(array: Array) -> float:
    return float(namespace(array).finfo(array.dtype).eps)


def widened(array: Array) -> Array:
    """Dense, in the widest float. It may be the input itself."""
    if is_sparse(array):
        array = array.toarray()
    if is_tensor(array):
        return namespace(array).astype(detached(array), widest_float(array), copy=False)
    return np.asarray(array, dtype=np.float64)


def like(values: Any, model: Array, dtype: Any = None) -> Array:
    """`values` in the library and on the device of `model`; floats of its type unless told otherwise."""
    dtype = model.dtype if dtype is None else dtype
    if not is_tensor(model):
        return to_host(values).astype(dtype, copy=False)
    xp, device = namespace(model), array_api_compat.device(model)
    if is_tensor(values) and namespace(values) is xp:
        return xp.astype(array_api_compat.to_device(values, device), dtype, copy=False)
    return xp.asarray(to_host(values).copy(), dtype=dtype, device=device)


def identity(size: int, model: Array) -> Array:
    return namespace(model).eye(size, dtype=model.dtype, device=array_api_compat.device(model))


def zeros(shape: tuple[int, ...], model: Array) -> Array:
    return namespace(model).zeros(shape, dtype=model.dtype, device=array_api_compat.device(model))


def take(array: Array, index: Ints, axis: int = 0) -> Array:
    """A copy of the chosen rows or columns."""
    if is_tensor(array):
        xp = namespace(array)
        return xp.take(array, like(index, array, xp.int64), axis=axis)
    if is_sparse(array) or not array.flags.c_contiguous:
        # ndarray.take would first copy all of an array that is not C-ordered.
        return array[index] if axis == 0 else array[:, index]
    return np.asarray(array).take(index, axis=axis)


def scatter_into(array: Array, positions: Ints, size: int, axis: int = 0) -> Array:
    """The reverse of `take`: put the rows or columns at `positions`, with zeros elsewhere."""
    source = np.full(size, len(positions))
    source[positions] = np.arange(len(positions))
    padding = zeros((1, array.shape[1]) if axis == 0 else (array.shape[0], 1), array)
    return take(namespace(array).concat([array, padding], axis=axis), source, axis)


def diagonal(matrix: Array) -> Array:
    return namespace(matrix).linalg.diagonal(matrix)


def row_blocks(n_rows: int, width: int, cells: int = BLOCK_CELLS) -> Iterator[slice]:
    """Slices that cover the rows, each holding about `cells` numbers."""
    step = max(1, cells // max(width, 1))
    return (slice(start, min(start + step, n_rows)) for start in range(0, n_rows, step))


def squared_norms(rows: Floats) -> Floats:
    return np.einsum("ij,ij->i", rows, rows)


def unit_rows(rows: Floats, dtype: type = np.float64) -> Floats:
    """A copy with each row of length 1, or of zeros."""
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows, dtype=np.float64))
    return np.divide(
        rows, np.where(lengths > 0, lengths, 1)[:, None], out=np.empty(rows.shape, dtype), casting="same_kind"
    )


def equal_bins(values: np.ndarray, count: int) -> Ints:
    """Each value's bin among `count` of about one size, by rising value. Equal values share a bin."""
    return np.searchsorted(np.sort(values), values) * count // len(values)


def sums_by(codes: Ints, weights: Any, size: int = 0) -> Floats:
    """The total weight of each code, or its count if `weights` is None."""
    return np.bincount(codes, weights, size).astype(np.float64, copy=False)


def softmax(logits: Floats) -> tuple[Floats, Floats]:
    """The chances along the last axis, and the logarithm of what they were divided by."""
    top = logits.max(axis=-1, keepdims=True)
    chances = np.exp(logits - top)
    total = chances.sum(axis=-1, keepdims=True)
    return chances / total, (top + np.log(total))[..., 0]


def distances_between(first: Floats, second: Floats) -> Floats:
    """Return the Euclidean distance from each of the first rows to each of the second."""
    squares = (-2 * first) @ second.T
    squares += squared_norms(second)
    squares += squared_norms(first)[:, None]
    return np.sqrt(np.maximum(squares, 0, out=squares), out=squares)


def total_spread(points: Floats) -> float:
    """Return the root mean square distance of the points from their mean."""
    return float(np.sqrt(points.var(axis=0).sum()))
