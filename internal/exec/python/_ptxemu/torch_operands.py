"""Device tensors as an operator's operands, and the copies of them that it computes with."""

import array
import copy
import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch

from .torch_library import NOT_READY, library

__tracebackhide__ = True  # from pytest

Tensor = Any
Sizes = tuple[int, ...]


class Layout(NamedTuple):
    """How a strided tensor is packed: in the same order of dimensions, with no gaps, and with broadcasts kept."""

    packed_strides: Sizes
    runs: Sizes  # the words that describe its contiguous runs to ptxemu; none if it has no elements


@functools.lru_cache(maxsize=4096)
def layout_of(shape: Sizes, strides: Sizes, itemsize: int) -> Layout:
    if 0 in shape:
        return Layout(strides, ())
    packed = list(strides)
    count = 1
    dimensions = [[itemsize, 1]]  # counts and strides in bytes; the first is a run
    for i in sorted(range(len(shape)), key=lambda i: (strides[i], shape[i])):
        if strides[i] == 0:
            continue
        packed[i] = count
        count *= shape[i]
        inner = dimensions[-1]
        if inner[0] * inner[1] == strides[i] * itemsize:
            inner[0] *= shape[i]
        elif shape[i] > 1:
            dimensions.append([shape[i], strides[i] * itemsize])
    run, *outer = dimensions
    return Layout(tuple(packed), (run[0], len(outer), *(word for dimension in outer for word in dimension)))


class Operand:
    """The elements of a device tensor. A graph's operand has no tensor, since a graph keeps none alive."""

    def __init__(self, tensor: Tensor) -> None:
        self.tensor = tensor
        self.describe()

    def describe(self) -> None:
        tensor = self.tensor
        self.address: int = tensor.data_ptr()
        self.shape: Sizes = tensor.shape
        self.strides: Sizes = tensor.stride()
        self.dtype = tensor.dtype
        self.conjugated: bool = tensor.is_conj()
        self.negated: bool = tensor.is_neg()
        self.layout = layout_of(self.shape, self.strides, self.dtype.itemsize)

    def mirror(self, device: str = "cpu") -> Tensor:
        """Returns a packed tensor like this one, with no values yet."""
        mirror = torch.empty_strided(self.shape, self.layout.packed_strides, dtype=self.dtype, device=device)
        if self.conjugated:
            torch._C._set_conj(mirror, True)
        if self.negated:
            torch._C._set_neg(mirror, True)
        return mirror

    def row(self, index: int, columns: range) -> "Operand":
        """Returns some columns of one row of each matrix."""
        row = copy.copy(self)
        row.address += (index * self.strides[-2] + columns.start * self.strides[-1]) * self.dtype.itemsize
        row.shape = (*self.shape[:-2], len(columns))
        row.strides = (*self.strides[:-2], self.strides[-1])
        row.layout = layout_of(row.shape, row.strides, self.dtype.itemsize)
        return row

    def addresses(self) -> Tensor:
        """Returns a packed tensor of the address of each element."""
        distinct = [
            min(size, 1) if stride == 0 else size for size, stride in zip(self.shape, self.strides, strict=True)
        ]
        addresses = torch.empty_strided(distinct, self.layout.packed_strides, dtype=torch.int64).fill_(self.address)
        for i, size in enumerate(distinct):
            if size > 1:
                addresses.movedim(i, -1).add_(torch.arange(size), alpha=self.strides[i] * self.dtype.itemsize)
        return addresses.expand(self.shape)

    def fit(self, result: Tensor) -> None:
        """Resizes an out argument as the operator resized its mirror."""
        if result.shape != self.shape:
            self.tensor.resize_(result.shape)
            self.tensor.as_strided_(result.shape, packed_strides(result))
            self.describe()

    def packed(self, result: Tensor) -> Tensor:
        """Returns result laid out as a mirror is."""
        form = (result.stride(), result.dtype, result.is_conj(), result.is_neg())
        if form == (self.layout.packed_strides, self.dtype, self.conjugated, self.negated):
            return result
        return self.mirror().copy_(result)


def packed_strides(result: Tensor) -> Sizes:
    """Returns the strides for a device tensor that is to hold result."""
    strides: Sizes = result.stride()
    if result.is_contiguous():
        return strides
    if 0 in strides:
        return tuple(torch.empty(result.shape, device="meta").stride())
    return layout_of(result.shape, strides, 1).packed_strides


def each(function: Callable[[Any], Any], kind: type, value: Any) -> Any:
    """Applies function to whatever is of a kind in an argument or a result, which may be a list or a tuple."""
    if isinstance(value, kind):
        return function(value)
    if type(value) in (list, tuple):
        return type(value)([each(function, kind, item) for item in value])
    return value


Transfer = tuple[Operand, Tensor]


class Steps:
    """Makes an operator's accesses, in its stream."""

    def __init__(self, name: bytes, stream: int) -> None:
        self.name = name
        self.stream = stream

    def read(self, transfers: Sequence[Transfer], if_written: bool = False) -> bool:
        """Fills mirrors. With if_written, it returns False instead if that would read an element that nothing wrote."""
        words = words_of(transfers)
        status = library.ptxemuReadTensors(self.name, self.stream, *words.buffer_info(), if_written) if words else 0
        if status != NOT_READY:
            check(status)
        return status != NOT_READY

    def read_triangles(self, operand: Operand, upper: bool, diagonal: bool) -> Tensor:
        """Returns the operand's values, with zeros for all but a triangle of each matrix."""
        *_, height, width = operand.shape
        skipped = 0 if diagonal else 1
        columns = [range(i + skipped, width) if upper else range(min(i + 1 - skipped, width)) for i in range(height)]
        rows = [operand.row(i, part) for i, part in enumerate(columns)]
        transfers = [(row, row.mirror()) for row in rows]
        self.read(transfers)
        values = torch.zeros(operand.shape, dtype=operand.dtype)
        for i, (part, (_, mirror)) in enumerate(zip(columns, transfers, strict=True)):
            values[..., i, part.start : part.stop] = mirror
        return values

    def write(self, transfers: Sequence[Transfer]) -> None:
        transfers = [(operand, operand.packed(result)) for operand, result in transfers]
        words = words_of(transfers)
        if words:
            check(library.ptxemuWriteTensors(self.name, self.stream, *words.buffer_info()))

    def move(self, target: Operand, sources: Tensor, constant: Any) -> None:
        """Gives each element of target the value at the matching address of sources, or constant where that is zero."""
        addresses = target.addresses()
        order = sorted(range(len(target.shape)), key=lambda i: -target.strides[i])
        addresses, sources = addresses.permute(order).reshape(-1), sources.permute(order).reshape(-1)
        changed = addresses != sources
        addresses, sources = addresses[changed], sources[changed]
        constants = torch.empty(len(addresses), dtype=target.dtype).fill_(constant)
        pointers = (addresses.data_ptr(), sources.data_ptr(), constants.data_ptr())
        if len(addresses) > 0:
            check(library.ptxemuMoveElements(self.name, self.stream, *pointers, len(addresses), target.dtype.itemsize))


def words_of(transfers: Sequence[Transfer]) -> "array.array[int]":
    words = array.array("Q")
    for operand, mirror in transfers:
        if operand.layout.runs:
            words.extend((operand.address, mirror.data_ptr(), *operand.layout.runs))
    return words


def check(status: int) -> None:
    if status != 0:
        raise RuntimeError(
            f"CUDA error: {torch.cuda.cudart().cudaGetErrorString(torch.cuda.cudart().cudaError(status))}"
        )
