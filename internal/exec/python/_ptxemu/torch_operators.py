"""Serves PyTorch's operators on CUDA tensors with its CPU kernels. docs/internals/pytorch.md describes the design."""

import functools
import warnings
from collections.abc import Callable
from typing import Any, NoReturn

import torch

from . import runtime, torch_graphs, torch_nested
from . import torch_rules as rules
from .torch_kernels import find_kernel
from .torch_operands import Operand, Steps, Tensor, Transfer, each, packed_strides
from .torch_random import Seed
from .torch_rules import Arguments

__tracebackhide__ = True  # from pytest

native = torch._C
Key = native.DispatchKey


def key_set(*names: str) -> Any:
    return functools.reduce(
        lambda keys, name: keys.add(getattr(Key, name)), names, native.DispatchKeySet(Key.Undefined)
    )


CPU_KEYS = key_set("CPU")
# Autograd, autocast, modes and transforms have all had their turn at the operator, and must not see how it is served.
INCLUDED_KEYS = key_set("BackendSelect")
EXCLUDED_KEYS = key_set("AutogradFunctionality", "ADInplaceOrView", "AutocastCPU", "AutocastCUDA", "Python")

# Gives a new result a place on the device.
Placer = Callable[[Tensor], Operand]


class Operator:
    """One overload of an ATen operator."""

    def __init__(self, full_name: str) -> None:
        overload_name = full_name.removeprefix("aten::")
        self.name, _, overload = overload_name.partition(".")
        self.full_name = full_name
        self.title = f"aten::{self.name}".encode()
        self.overload = getattr(getattr(torch.ops.aten, self.name), overload or "default")
        self.kernel = find_kernel(self.name, self.overload)
        self.movement = rules.MOVEMENTS.get(overload_name) or rules.MOVEMENTS.get(self.name)

        parameters = self.overload._schema.arguments
        self.parameters = [p.name for p in parameters]
        self.written = {p.name for p in parameters if p.alias_info and p.alias_info.is_write}
        self.unread = {p.name for p in parameters if p.is_out}.union(rules.OVERWRITTEN.get(self.name, ()))
        tags = set(self.overload.tags)
        self.random = torch.Tag.nondeterministic_seeded in tags or "generator" in self.parameters
        waiting = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
        self.synchronises = bool(tags & waiting) or self.name in rules.SYNCHRONISING

    def __call__(self, args: tuple[Any, ...], kwargs: Arguments) -> Any:
        if self.kernel is None:
            self.refuse("has no CPU kernel")
        with native._ForceDispatchKeyGuard(INCLUDED_KEYS, EXCLUDED_KEYS):
            arguments = dict(zip(self.parameters, args, strict=False), **kwargs)
            device = self.take_operands(arguments)
            if device == native._cuda_getDevice():  # a device guard would cost a call to ptxemu
                return self.submit(arguments, device)
            with torch.cuda.device(device):
                return self.submit(arguments, device)

    def refuse(self, why: str) -> NoReturn:
        runtime.refuse(f"PyTorch's operator {self.full_name}, which {why},")
        raise NotImplementedError(f"ptxemu does not support {self.full_name} on CUDA tensors")

    def take_operands(self, arguments: Arguments) -> int:
        """Replaces the device tensors among the arguments with operands, and returns their device."""
        devices = set()

        def take(tensor: Tensor) -> Any:
            if tensor.is_cuda:
                devices.add(tensor.get_device())
                return Operand(tensor)
            if (tensor.dim() > 0 or name in self.written) and name not in rules.HOST_ARGUMENTS:
                devices.add(-1)
            return tensor

        for name, value in arguments.items():
            arguments[name] = each(take, torch.Tensor, value)
        wanted = arguments.get("device")
        if wanted is not None:
            arguments["device"] = torch.device("cpu")
            if wanted.index is not None:
                devices.add(wanted.index)
        if len(devices) > 1:
            first, second, *_ = ("cpu" if d < 0 else f"cuda:{d}" for d in sorted(devices, reverse=True))
            raise RuntimeError(
                f"Expected all tensors to be on the same device, but found at least two devices, {first} and {second}!"
            )
        return devices.pop() if devices else int(native._cuda_getDevice())

    def submit(self, arguments: Arguments, device: int) -> Any:
        def allocate(result: Tensor) -> Operand:
            if result.layout != torch.strided or result.is_nested or result.is_quantized:
                self.refuse("makes a sparse, nested or quantised tensor")
            return Operand(torch.empty_strided(result.shape, packed_strides(result), dtype=result.dtype, device=device))

        stream = native._cuda_getCurrentRawStream(device)
        if self.random:
            arguments["generator"] = Seed(arguments.get("generator"), device)
        if self.synchronises and (self.name != "index" or has_mask(arguments["indices"])):
            torch.cuda.current_stream(device).synchronize()  # which fails during a capture, as it does on a GPU
        if stream != 0 and native._cuda_isCurrentStreamCapturing():
            results = torch_graphs.capture(self, arguments, stream, allocate)
        else:
            if self.random:
                arguments["generator"].draw()
            results = self.run(arguments, Steps(self.title, stream), allocate)
        return each(lambda operand: operand.tensor, Operand, results)

    def run(self, arguments: Arguments, steps: Steps, place: Placer) -> Any:
        """Reads, computes and writes. Returns the results, with operands for tensors."""
        movement = self.movement if self.movement and self.only_moves(self.movement, arguments) else None
        if movement and movement.selects:
            return self.move(movement, arguments, steps, place)
        values, reads, updates = self.mirror(arguments, Operand.mirror)
        triangle = rules.triangle(self.name, arguments)
        if triangle and len(arguments[triangle.argument].shape) < 2:  # which is the kernel's to refuse
            triangle = None
        if not steps.read(reads, if_written=bool(movement or triangle)):
            if movement:
                return self.move(movement, arguments, steps, place)
            assert triangle
            matrices = arguments[triangle.argument]
            steps.read([(operand, mirror) for operand, mirror in reads if operand is not matrices])
            values[triangle.argument] = steps.read_triangles(matrices, triangle.upper, triangle.diagonal)
        results, writes = settle(self.compute(values), updates, place)
        steps.write(writes)
        return results

    def mirror(
        self, arguments: Arguments, make: Callable[[Operand], Tensor]
    ) -> tuple[Arguments, list[Transfer], list[Transfer]]:
        """Returns the arguments with mirrors for operands, and which of those are read and which written."""
        unread, written = self.unread | rules.ignored(self.name, arguments), self.written
        if self.name in rules.UPDATE_STATISTICS and arguments.get("training", True):
            written = written | {"running_mean", "running_var"}
        values: Arguments = {}
        reads: list[Transfer] = []
        updates: list[Transfer] = []

        def mirror_one(operand: Operand) -> Tensor:
            mirror = make(operand)
            if name not in unread:
                reads.append((operand, mirror))
            if name in written:
                updates.append((operand, mirror))
            return mirror

        for name, value in arguments.items():
            values[name] = each(mirror_one, Operand, value)
        return values, reads, updates

    def compute(self, values: Arguments) -> Any:
        assert self.kernel
        if not self.random:
            return self.kernel(values)
        with values.pop("generator").applied():
            if "generator" in self.parameters:
                values["generator"] = None
            return self.kernel(values)

    def only_moves(self, movement: rules.Movement, arguments: Arguments) -> bool:
        """Reports whether this call leaves the bits of the elements as they are."""
        data: list[Any] = []
        for name in (*movement.data, *self.written):
            data.extend(arguments[name] if isinstance(arguments[name], list) else [arguments[name]])
        kinds = {(o.dtype, o.conjugated or o.negated) for o in data if isinstance(o, Operand)}
        constants = sum(not isinstance(o, Operand) for o in data)
        return len(kinds) == 1 and not kinds.pop()[1] and constants <= 1 and not arguments.get("accumulate")

    def move(self, movement: rules.Movement, arguments: Arguments, steps: Steps, place: Placer) -> Any:
        """Runs the operator on the addresses of the elements, which tells where each of the result's comes from."""
        moved = {*movement.data, *self.written}
        values, reads, _ = self.mirror({k: v for k, v in arguments.items() if k not in moved}, Operand.mirror)
        steps.read(reads)
        constant = values.get(movement.constant, 0)
        if movement.constant:
            values[movement.constant] = torch.tensor(0) if isinstance(constant, torch.Tensor) else 0
        operands: list[Operand] = []
        for name in moved:
            each(operands.append, Operand, arguments[name])
            if isinstance(arguments[name], (Operand, list)):
                values[name] = each(Operand.addresses, Operand, arguments[name])
            else:  # a scalar on the host
                constant = arguments[name]
                values[name] = torch.tensor(0)
        sources = self.compute(values)
        if self.written:
            target: Operand = arguments[next(iter(self.written))]
            target.fit(sources)
        else:
            target = place(torch.empty_strided(sources.shape, sources.stride(), dtype=operands[0].dtype, device="meta"))
        steps.move(target, sources, constant)
        return target

    def lay_out(self, arguments: Arguments, place: Placer) -> Any:
        """Returns the results that run would, with nothing in them. It reads no operand."""
        assert self.kernel
        arguments = {name: value for name, value in arguments.items() if name != "generator"}
        if "generator" in self.parameters:
            arguments["generator"] = None
        try:
            values, _, updates = self.mirror(arguments, lambda operand: zeroed(operand.mirror()))
            with torch.random.fork_rng(devices=[]):
                results = self.kernel(values)
        except (RuntimeError, IndexError):  # zeros do not suit it
            values, _, updates = self.mirror(arguments, lambda operand: operand.mirror("meta"))
            results = self.overload(**values)
        return settle(results, updates, place)[0]


def settle(results: Any, updates: list[Transfer], place: Placer) -> tuple[Any, list[Transfer]]:
    """Returns the results with operands for tensors, and all that is to be written."""
    writes = list(updates)
    for operand, mirror in updates:
        operand.fit(mirror)

    def settle_one(result: Tensor) -> Operand:
        for operand, mirror in updates:
            if result is mirror:
                return operand
        writes.append((place(result), result))
        return writes[-1][0]

    if isinstance(results, tuple):
        results = tuple(results)  # which may have named fields
    return each(settle_one, torch.Tensor, results), writes


def zeroed(mirror: Tensor) -> Tensor:
    mirror.untyped_storage().fill_(0)
    return mirror


def has_mask(indices: list[Any]) -> bool:
    return any(isinstance(index, Operand) and index.dtype in (torch.bool, torch.uint8) for index in indices)


operator_named = functools.cache(Operator)


def serve(full_name: str, /, *args: Any, **kwargs: Any) -> Any:
    with native.DisableTorchFunction():
        if full_name == "aten::copy_":
            return copy(*args, **kwargs)
        operator = operator_named(full_name)
        if operator.name in rules.PREFER_COMPOSITE or (operator.name.startswith("_foreach_") and spans_devices(args)):
            return operator.overload.redispatch(CPU_KEYS, *args, **kwargs)
        if not kwargs.get("include_self", True) and "out" not in kwargs:
            args = (without_targets(operator, *args[:3]), *args[1:])
        return operator(args, kwargs)


def without_targets(reduction: Operator, tensor: Tensor, dim: int, index: Tensor) -> Any:
    """Clears the elements that scatter_reduce or index_reduce will replace, since they need not have been written."""
    if not reduction.written:
        tensor = tensor.clone()
    return tensor.index_fill_(dim, index.long(), 0) if "index" in reduction.name else tensor.scatter_(dim, index, 0)


def spans_devices(args: tuple[Any, ...]) -> bool:
    devices: set[int] = set()
    each(lambda tensor: devices.add(tensor.get_device()), torch.Tensor, args)
    return len(devices) > 1


def copy(target: Tensor, source: Any, non_blocking: bool = False) -> Tensor:
    """Leaves to PyTorch's own code the copies that it makes with cudaMemcpyAsync, and its ways of waiting for them."""
    if isinstance(source, torch.Tensor):
        forms = [(t.dtype, t.shape, t.is_conj(), t.is_neg(), t.is_contiguous()) for t in (target, source)]
        if target.is_cuda != source.is_cuda or (forms[0] == forms[1] and target.is_contiguous()):
            return torch.ops.aten.copy_.default.redispatch(CPU_KEYS, target, source, non_blocking)
        if target.device != source.device:
            source = source.resolve_conj().resolve_neg().contiguous().to(target.device)
    return operator_named("aten::copy_")((target, source), {})


def is_served(full_name: str) -> bool:
    if not full_name.startswith("aten::") or not native._dispatch_has_kernel_for_dispatch_key(full_name, "CUDA"):
        return False
    name, _, overload = full_name.removeprefix("aten::").partition(".")
    if name in rules.METADATA_ONLY or name in ("resize_", "set_"):
        return False
    aliases = (result.alias_info for result in native._get_schema(f"aten::{name}", overload).returns)
    return not any(alias and not alias.is_write for alias in aliases)


@functools.cache
def install() -> Any:
    """Replaces the CUDA kernels. They stay replaced for as long as the result lives."""
    for needed in ("_ForceDispatchKeyGuard", "_cuda_getDevice", "_cuda_getCurrentRawStream", "_set_conj"):
        getattr(native, needed)
    hide_from_dynamo(serve)
    disable_cudnn()
    torch_graphs.install()
    registered = native._dispatch_library("IMPL", "aten", "")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # that a kernel is overridden
        for full_name in {*filter(is_served, native._dispatch_get_all_op_names()), *rules.COMPOSITES}:
            if (full_name, "CUDA") not in torch_nested.KERNELS:
                registered.impl(full_name, Key.CUDA, functools.partial(serve, full_name), False)
        for (full_name, key), kernel in torch_nested.KERNELS.items():
            hide_from_dynamo(kernel)
            registered.impl(full_name, getattr(Key, key), kernel, False)
    return registered


def hide_from_dynamo(function: Any) -> None:
    """Keeps torch.compile from tracing a function, and all that it calls."""
    frames = native._dynamo.eval_frame
    skip = frames._FrameAction.SKIP
    frames.set_code_exec_strategy(function.__code__, frames._FrameExecStrategy(skip, skip))


def disable_cudnn() -> None:
    """Keeps the common code of batch norm, RNNs and the like from choosing cuDNN's operators."""
    native._set_cudnn_enabled(False)
    native._set_cudnn_enabled = lambda _enabled: None
    vars(type(torch.backends.cudnn))["enabled"].setter = native._set_cudnn_enabled
