"""Correct uses of PyTorch. Each result is compared with the same code's on the CPU, or with a plain formula."""

import copy
import gc
from collections.abc import Callable
from typing import Any

import pytest
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.testing import assert_close

Function = Callable[..., Any]


def assign(x: Tensor, index: Any, value: Any) -> Tensor:
    x = x.clone()
    x[index] = value
    return x


FUNCTIONS: dict[str, Function] = {
    "arithmetic": lambda x: (x + 1) * 2.5 / (x.abs() + 3) - x % 0.3 + torch.copysign(x, -1) + 2**x,
    "views": lambda x: x.t()[1::2, ::3].exp() + x.unfold(1, 3, 1).sum() + x.diagonal().expand(2, 6).mean(),
    "in place on a view": lambda x: (y := x * 1, y[:, 1::2].mul_(3), y.t()[0].zero_())[0],
    "reductions": lambda x: (*x.max(1), x.sum(0), x.var(), x.cumsum(1), x.norm(), x.logsumexp(0), x.median()),
    "sorting": lambda x: (*x.sort(1), *x.topk(2), *x.cummax(0), x.detach().round().unique()),
    "indexing": lambda x: (x[[0, 3], 2:], x[x > 0], x.gather(1, x.argsort(1)), x.flip(0), x.roll(2, 1), x.tril()),
    "assignment": lambda x: (assign(x, x > 0, 7), assign(x, [1, 2], x[4]), assign(x, ([1], [2]), 0.5)),
    "joining": lambda x: (torch.cat([x, x[1:3]]), torch.stack([x, -x]), x.repeat(2, 2)),
    "products": lambda x: (
        x @ x.t(),
        torch.einsum("ij,kj->ik", x, x),
        torch.linalg.solve(x[:, :6] + 5 * x[:, :6].diag().diag(), x),
    ),
    "complex": lambda x: (torch.fft.rfft(x).conj() @ torch.fft.rfft(x).mT).abs(),
    "types": lambda x: [
        x.to(t).float() for t in (torch.half, torch.bfloat16, torch.float8_e4m3fn, torch.int8, torch.bool)
    ],
    "losses": lambda x: (F.cross_entropy(x, x.argmin(1)), F.mse_loss(x, x.flip(1)), F.rms_norm(x, (8,), x[0], 1e-5)),
    "images": lambda x: F.interpolate(F.avg_pool2d(F.pad(x[None, None], (1, 1, 1, 1)), 2), scale_factor=2.0),
    "nothing": lambda x: (x[:0].sum(), x[:0] + 1, x[x > 99]),
}


def leaves(results: Any) -> list[Tensor]:
    return [results] if isinstance(results, Tensor) else [leaf for result in results for leaf in leaves(result)]


def differentiated(function: Function, *inputs: Tensor) -> list[Any]:
    inputs = tuple(x.detach().requires_grad_() for x in inputs)
    results = leaves(function(*inputs))
    sum(result.float().sin().sum() for result in results if result.requires_grad).backward()
    return [*results, *(x.grad for x in inputs)]


@pytest.fixture(autouse=True)
def seeded() -> None:
    torch.manual_seed(0)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_values_and_gradients(name: str) -> None:
    x = torch.randn(6, 8)
    got, want = differentiated(FUNCTIONS[name], x.cuda()), differentiated(FUNCTIONS[name], x)
    assert all(result.is_cuda for result in got)
    assert_close(got, want, check_device=False, rtol=1e-3, atol=1e-4)


MODULES: dict[str, tuple[Function, tuple[int, ...]]] = {
    "convolution": (
        lambda: nn.Sequential(nn.Conv2d(4, 4, 3, groups=4), nn.BatchNorm2d(4), nn.MaxPool2d(2)),
        (2, 4, 8, 8),
    ),
    "transposed": (lambda: nn.Sequential(nn.ConvTranspose1d(4, 6, 3), nn.GroupNorm(2, 6)), (2, 4, 8)),
    "lstm": (lambda: nn.LSTM(4, 5, 2), (3, 2, 4)),
    "gru": (lambda: nn.GRU(4, 5), (3, 2, 4)),
    "transformer": (lambda: nn.TransformerEncoderLayer(16, 2, 8, 0.0), (3, 2, 16)),
}


@pytest.mark.parametrize("name", MODULES)
def test_training_step(name: str) -> None:
    make, shape = MODULES[name]
    x, on_cpu = torch.randn(shape), make()
    on_gpu = copy.deepcopy(on_cpu).cuda()
    got, want = differentiated(on_gpu, x.cuda()), differentiated(on_cpu, x)
    assert_close(got, want, check_device=False, rtol=1e-3, atol=1e-4)
    for module in on_cpu, on_gpu:
        torch.optim.SGD(module.parameters(), 0.1, momentum=0.9).step()
    assert_close(on_gpu.state_dict(), on_cpu.state_dict(), check_device=False, rtol=1e-3, atol=1e-4)


@pytest.mark.filterwarnings("ignore:.*nested tensors")
def test_encoder_with_padding() -> None:
    on_cpu = nn.TransformerEncoder(nn.TransformerEncoderLayer(16, 2, 8, batch_first=True), 2).eval()
    x, padding = torch.randn(3, 5, 16), torch.arange(5) >= torch.tensor([[2], [4], [1]])
    with torch.no_grad():
        got = copy.deepcopy(on_cpu).cuda()(x.cuda(), src_key_padding_mask=padding.cuda())
        assert_close(got.cpu(), on_cpu(x, src_key_padding_mask=padding), rtol=1e-3, atol=1e-4)
    rows = torch.nested.nested_tensor([x[0, :1], x[1, :2, :3]], device="cuda")
    assert_close(rows.to_padded_tensor(7).cpu(), rows.cpu().to_padded_tensor(7))


@pytest.mark.parametrize("options", [{}, {"fused": True}, {"capturable": True}])
def test_adam(options: dict[str, bool]) -> None:
    p = torch.ones(5, device="cuda", requires_grad=True)
    p.sum().backward()
    torch.optim.Adam([p], 0.25, **options).step()
    assert_close(p.cpu(), torch.full((5,), 0.75))  # the first step is the rate times the gradient's sign


@pytest.mark.parametrize("dtype", [torch.half, torch.bfloat16])
def test_autocast(dtype: torch.dtype) -> None:
    model, x = nn.Sequential(nn.Linear(8, 8), nn.LayerNorm(8), nn.Linear(8, 4)).cuda(), torch.randn(3, 8).cuda()
    scaler, optimiser = torch.amp.GradScaler(init_scale=8), torch.optim.SGD(model.parameters(), 0.1)
    want = model(x).softmax(1)
    with torch.autocast("cuda", dtype):
        y = model(x)
        got = y.softmax(1)
    assert (y.dtype, got.dtype) == (dtype, torch.float32)
    assert_close(got, want, rtol=0.03, atol=0.01)
    scaler.scale(got[:, 0].sum()).backward()
    scaler.step(optimiser)
    assert model(x).softmax(1)[:, 0].sum() < want[:, 0].sum()


def test_half_precision_norms_keep_statistics_in_float32() -> None:
    x = torch.randn(4, 8, device="cuda").half()
    y, mean, _ = torch.native_layer_norm(x, (8,), None, None, 1e-5)
    assert (y.dtype, mean.dtype) == (torch.half, torch.float32)
    for norm in nn.LayerNorm(8), nn.BatchNorm1d(8):
        want = differentiated(norm, x.cpu().float())
        got = differentiated(norm.cuda().half(), x)
        assert_close(got, want, check_device=False, check_dtype=False, rtol=0.02, atol=0.02)


@pytest.mark.parametrize("backend", ["FLASH_ATTENTION", "EFFICIENT_ATTENTION", "CUDNN_ATTENTION"])
@pytest.mark.parametrize("causal", [False, True])
def test_attention(backend: str, causal: bool) -> None:
    def attend(*qkv: Tensor) -> Tensor:
        return F.scaled_dot_product_attention(*qkv, is_causal=causal)

    qkv = torch.randn(3, 2, 2, 9, 64).half()
    want = differentiated(attend, *qkv.float())
    with sdpa_kernel(getattr(SDPBackend, backend)):
        got = differentiated(attend, *qkv.cuda())
    assert_close(got, want, check_device=False, check_dtype=False, rtol=0.01, atol=0.01)


def test_generators() -> None:
    def draw() -> list[Tensor]:
        return [
            torch.rand(99, device="cuda"),
            F.dropout(torch.ones(99, device="cuda")),
            torch.randperm(9, device="cuda"),
        ]

    on_cpu, state = torch.get_rng_state(), torch.cuda.get_rng_state()
    first, second = draw(), draw()
    assert not any(map(torch.equal, first, second))
    assert torch.equal(torch.get_rng_state(), on_cpu)
    torch.cuda.set_rng_state(state)
    assert_close(draw(), first)
    own = [torch.rand(9, device="cuda", generator=torch.Generator("cuda").manual_seed(seed)) for seed in (1, 1, 2)]
    assert torch.equal(own[0], own[1]) and not torch.equal(own[0], own[2])


def test_out_arguments() -> None:
    x, out = torch.arange(6.0, device="cuda"), torch.empty(0, device="cuda")
    assert torch.add(x, 1, out=out) is out and out.tolist() == [1, 2, 3, 4, 5, 6]
    assert torch.index_select(x, 0, x[1:3].long(), out=x.new_empty(0)).tolist() == [1, 2]


def test_moving_unwritten_elements_is_no_use_of_them() -> None:
    cache, rows = torch.empty(6, 4, device="cuda"), torch.tensor([1, 4], device="cuda")
    cache[rows] = torch.ones(2, 4, device="cuda")
    assert cache[rows].sum() == 8
    assert torch.cat([cache, cache]).t().contiguous()[:, 7].sum() == 4
    written = torch.isin(torch.arange(6, device="cuda"), rows)[:, None]
    assert torch.where(written, cache, 2.0).sum() == cache.masked_fill(~written, 2).sum() == 40
    ones = torch.ones(4, 4, device="cuda")
    assert torch.addmm(torch.empty_like(ones), ones, ones, beta=0).sum() == 64


def solve_triangular(a: Tensor, **options: bool) -> Tensor:
    return torch.linalg.solve_triangular(a, a.new_ones(4, 4), **options)


@pytest.mark.filterwarnings("ignore:.*deprecated")
@pytest.mark.parametrize(
    ("part", "function"),
    [
        (torch.triu, lambda a: solve_triangular(a, upper=True)),
        (torch.triu, lambda a: solve_triangular(a.mT, upper=False, left=False)),
        (lambda a: a.tril(-1), lambda a: solve_triangular(a, upper=False, unitriangular=True)),
        (torch.triu, lambda a: torch.triangular_solve(a.new_ones(4, 1), a, transpose=True).solution),
        (torch.tril, torch.linalg.cholesky),
        (torch.triu, lambda a: torch.linalg.cholesky(a, upper=True)),
        (torch.tril, lambda a: torch.cholesky_solve(a.new_ones(4, 1), a)),
        (torch.tril, torch.cholesky_inverse),
        (torch.triu, lambda a: torch.linalg.eigvalsh(a, "U")),
        (torch.tril, lambda a: torch.linalg.ldl_factor(a).LD),
        (lambda a: a.tril(-1), lambda a: torch.linalg.householder_product(a, a.new_ones(2, 4))),
        (lambda a: a.tril(-1), lambda a: torch.ormqr(a, a.new_ones(2, 4), a.new_ones(2, 4, 1))),
    ],
)
def test_one_triangle_is_enough(part: Callable[[Tensor], Tensor], function: Callable[[Tensor], Tensor]) -> None:
    whole = torch.linspace(0, 1, 32).view(2, 4, 4) + 4 * torch.eye(4)
    written = part(torch.ones(4, 4, dtype=torch.bool)).cuda()
    matrices = torch.where(written, whole.cuda(), torch.empty(2, 4, 4, device="cuda"))
    assert_close(function(matrices).cpu(), function(whole))


def test_streams_and_pinned_memory() -> None:
    x, side = torch.zeros(4, 6, device="cuda"), torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        x[:, ::2] += torch.ones(4, 3).pin_memory().cuda(non_blocking=True)
    x[:, 1::2] += 2  # other elements, so no race
    torch.cuda.current_stream().wait_stream(side)
    assert x.sum() == 36


def test_graph() -> None:
    x, graph = torch.zeros(4, device="cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        x += 1
        y, noise = (x * x)[torch.arange(2, device="cuda")].sum(), torch.rand(9, device="cuda")
    assert x.sum() == 0
    graph.replay()
    first = noise.clone()
    graph.replay()
    assert y == 8 and not torch.equal(first, noise)


def test_graphed_callable() -> None:
    layer, x = nn.Linear(4, 3), torch.randn(2, 4)
    graphed = torch.cuda.make_graphed_callables(copy.deepcopy(layer).cuda(), (x.cuda(),))
    layer(x).sum().backward()
    graphed(x.cuda()).sum().backward()
    assert_close(graphed.weight.grad.cpu(), layer.weight.grad)


def test_data_parallel() -> None:
    layer, x = nn.Linear(4, 3), torch.randn(6, 4)
    parallel = nn.DataParallel(copy.deepcopy(layer).cuda(), device_ids=[0, 1])
    layer(x).sum().backward()
    parallel(x.cuda()).sum().backward()
    assert_close(parallel.module.weight.grad.cpu(), layer.weight.grad)


def test_fused_sgd_starts_its_momentum() -> None:
    p = torch.ones(5, device="cuda", requires_grad=True)
    p.sum().backward()
    optimiser = torch.optim.SGD([p], 0.25, momentum=0.5, fused=True)
    optimiser.step()
    optimiser.step()
    assert p.tolist() == [1 - 0.25 * (1 + 1.5)] * 5


def test_one_gradient_of_a_convolution() -> None:
    def gradients(x: Tensor, weight: Tensor, of_y: Tensor) -> tuple[Tensor, Tensor]:
        return nn.grad.conv1d_input(x.shape, weight, of_y), nn.grad.conv1d_weight(x, weight.shape, of_y)

    operands = torch.randn(1, 2, 5), torch.randn(3, 2, 3), torch.randn(1, 3, 3)
    assert_close(gradients(*(x.cuda() for x in operands)), gradients(*operands), check_device=False)


@pytest.mark.filterwarnings("ignore:index_reduce")
@pytest.mark.parametrize("name", ["scatter_reduce", "scatter_reduce_", "index_reduce", "index_reduce_"])
def test_reduction_into_unwritten_elements(name: str) -> None:
    out, index = torch.empty(3, device="cuda"), torch.tensor([0, 2, 2], device="cuda")
    out[1] = 7
    values = torch.tensor([-1.0, -3.0, -2.0], device="cuda", requires_grad=True)
    assert getattr(out, name)(0, index, values, "amax", include_self=False).tolist() == [-1, 7, -2]


def test_histogram_of_integers() -> None:
    torch.cuda._sleep(1000)
    counts = torch.histc(torch.tensor([0, 2, 2, 3, 9], device="cuda", dtype=torch.int32), 4, 0, 4)
    assert (counts.tolist(), counts.dtype) == ([1, 0, 2, 1], torch.int32)


def test_memory_statistics() -> None:
    gc.collect()  # or earlier tests' tensors might go midway
    before = torch.cuda.memory_allocated()
    torch.cuda.reset_peak_memory_stats()
    torch.empty(1000, device="cuda")
    assert (torch.cuda.memory_allocated(), torch.cuda.max_memory_allocated()) == (before, before + 4000)
    assert torch.accelerator.max_memory_allocated() == before + 4000
    torch.accelerator.reset_peak_memory_stats()
    assert torch.cuda.max_memory_allocated() == before
    with pytest.raises(RuntimeError, match="out of memory"):
        torch.empty(1 << 40, device="cuda")


def test_default_device_and_mixed_devices() -> None:
    with torch.device("cuda"), torch.inference_mode():
        assert (torch.arange(3) * torch.tensor(2, device="cpu")).tolist() == [0, 2, 4]
    sums = torch._foreach_add([torch.ones(2, device="cuda"), torch.ones(2)], 1)
    assert [(x.is_cuda, x.sum().item()) for x in sums] == [(True, 4), (False, 4)]
    with pytest.raises(RuntimeError, match="same device"):
        torch.ones(2, device="cuda") + torch.ones(2)
