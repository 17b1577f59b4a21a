"""Tests named test_bug_* must fail with a report, and those between them must pass."""

from collections.abc import Iterator
from typing import Any

import pytest
import torch
import triton
import triton.language as tl


@triton.jit
def double(source, result, n, MASKED: tl.constexpr, BLOCK: tl.constexpr):  # noqa: ANN001, ANN201
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    x = tl.load(source + i, mask=i < n) if MASKED else tl.load(source + i)
    tl.store(result + i, 2 * x, mask=i < n)


@pytest.fixture(scope="module")
def ones() -> Iterator[torch.Tensor]:
    yield torch.ones(100, device="cuda")  # made


def doubled(x: torch.Tensor, masked: bool) -> torch.Tensor:
    result = torch.empty_like(x)
    double[(1,)](x, result, 100, masked, 128)  # launched
    return result


@pytest.mark.parametrize("again", [False, True])
def test_bug_overrun(ones: torch.Tensor, again: bool) -> None:
    doubled(ones, masked=False)  # nothing waits for it


def test_after_a_fault(ones: torch.Tensor) -> None:
    assert doubled(ones, masked=True).sum() == 200


def test_bug_in_backward(ones: torch.Tensor) -> None:
    class Double(torch.autograd.Function):
        @staticmethod
        def forward(_context: Any, x: torch.Tensor) -> torch.Tensor:
            return doubled(x, masked=True)

        @staticmethod
        def backward(_context: Any, gradient: torch.Tensor) -> torch.Tensor:
            return doubled(gradient, masked=False)

    Double.apply(ones.clone().requires_grad_()).backward(ones)  # differentiated


@pytest.mark.xfail
def test_bug_unwritten() -> None:
    x = torch.empty(8, device="cuda")
    x[:7] = 1
    x.flip(0).sum()


def test_bug_other_triangle() -> None:
    ones = torch.ones(3, 3, device="cuda")
    lower = torch.where(ones.tril() > 0, ones, torch.empty_like(ones))
    torch.linalg.solve_triangular(lower, ones, upper=True)


def test_bug_missing_wait() -> None:
    x = torch.ones(8, device="cuda")
    with torch.cuda.stream(torch.cuda.Stream()):
        x.sum()


def test_bug_graph_input_freed() -> None:
    x, graph = torch.ones(8, device="cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        x.sum()
    del x
    graph.replay()


def test_bug_operator_without_cpu_kernel(ones: torch.Tensor) -> None:
    torch.batch_norm_stats(ones.view(10, 10), 1e-5)


def test_bug_sparse_kernel() -> None:
    torch.sparse_coo_tensor([[0, 0]], [1.0, 2.0], device="cuda").coalesce()


def test_bug_sparse_result(ones: torch.Tensor) -> None:
    ones.view(10, 10).to_sparse_csr()


def test_bug_profiler() -> None:
    with torch.profiler.profile():
        torch.ones(3, device="cuda")


def test_bug_after_a_refusal() -> None:
    torch.empty(3, device="cuda").exp()


def test_small_tile_in_place() -> None:
    x = torch.ones(16, device="cuda")
    double[(1,)](x, x, 16, True, 16)
    assert x.sum() == 32


def test_each_candidate_runs_once(ones: torch.Tensor) -> None:
    runs: list[int] = []
    configs = [triton.Config({"BLOCK": n}, pre_hook=lambda args: runs.append(args["BLOCK"])) for n in (256, 128)]
    triton.autotune(configs, key=["n"])(double)[(1,)](ones, torch.empty_like(ones), 100, True)
    assert runs == [256, 128, 256]
