"""What an operator's schema does not say about its accesses. A name without an overload stands for all of them."""

from typing import Any, NamedTuple

Arguments = dict[str, Any]

# These touch no element, so PyTorch's own code serves. So it does for every view.
METADATA_ONLY = {
    "_efficientzerotensor",
    "_fused_sdp_choice",
    "_use_cudnn_ctc_loss",
    "empty",
    "empty_strided",
    "is_set_to",
    "record_stream",
}

# These have no CUDA kernel of their own, but their common code picks a GPU's kernels.
COMPOSITES = ["aten::_convolution", "aten::convolution", "aten::copy_"]

# The CUDA kernels of these are only faster ways to do what their common code does with other operators.
PREFER_COMPOSITE = {"_chunk_cat", "_foreach_copy_", "split_with_sizes_copy"}

FILLS = (
    "_foreach_zero_ bernoulli_ cauchy_ copy_ exponential_ fill_ geometric_ log_normal_ normal_ random_ uniform_ zero_"
)

# Arguments, other than out, that are written and not read.
OVERWRITTEN = {
    **dict.fromkeys(FILLS.split(), ("self",)),
    "_cummax_helper": ("values", "indices"),
    "_cummin_helper": ("values", "indices"),
    "rrelu_with_noise": ("noise",),
    "rrelu_with_noise_": ("noise",),
}

SCALED_BY_BETA = {name + suffix for name in ("addbmm", "addmm", "addmv", "addr", "baddbmm") for suffix in ("", "_")}


def ignored(name: str, arguments: Arguments) -> set[str]:
    """Returns the arguments whose elements this call does not read, and which are often a torch.empty."""
    if name in SCALED_BY_BETA and arguments.get("beta", 1) == 0:
        return {"self"}
    if name == "_fused_sgd_" and arguments["is_first_step"]:
        return {"momentum_buffer_list"}
    if name == "convolution_backward":  # the gradient of each is made from the other
        wanted = zip(("weight", "input"), arguments["output_mask"], strict=False)
        return {other for other, is_wanted in wanted if not is_wanted}
    return set()


class Triangle(NamedTuple):
    """The part of each matrix in an argument that an operator reads."""

    argument: str
    upper: bool
    diagonal: bool = True


def triangle(name: str, arguments: Arguments) -> Triangle | None:
    """Returns the triangle that this call reads of a matrix, if it ignores the rest."""
    diagonal = not arguments.get("unitriangular", False)
    match name:
        case "linalg_solve_triangular":
            return Triangle("self", arguments["upper"], diagonal)
        case "triangular_solve":
            return Triangle("A", arguments.get("upper", True), diagonal)
        case "cholesky" | "cholesky_inverse" | "linalg_cholesky_ex":
            return Triangle("self", arguments.get("upper", False))
        case "_cholesky_solve_helper":
            return Triangle("A", arguments["upper"])
        case "_linalg_eigh":
            return Triangle("A", arguments.get("UPLO", "L").upper() == "U")
        case "linalg_ldl_factor_ex":
            return Triangle("self", upper=False)
        case "linalg_ldl_solve":
            return Triangle("LD", upper=False)
        case "linalg_householder_product":
            return Triangle("input", upper=False, diagonal=False)
        case "ormqr":
            return Triangle("self", upper=False, diagonal=False)
    return None


# In training, these update the running statistics, though their schemas do not say so.
UPDATE_STATISTICS = {"batch_norm_update_stats", "native_batch_norm"}

# Arguments that may be CPU tensors of any shape.
HOST_ARGUMENTS = {"indices", "input_lengths", "scalars", "target_lengths"}

# Besides those that are tagged, these make the host wait for their stream.
SYNCHRONISING = {"_linalg_check_errors", "histc"}


class Movement(NamedTuple):
    """An operator that only moves elements, which is no use of one that nothing wrote."""

    data: tuple[str, ...]  # the arguments whose elements it moves
    constant: str = ""  # the argument with a value to fill in, if that is not zero
    selects: bool = False  # it touches only the elements that its other arguments pick


MOVEMENTS = {
    "_index_put_impl_": Movement(("self", "values"), selects=True),
    "cat": Movement(("tensors",)),
    "copy_": Movement(("self", "src")),
    "flip": Movement(("self",)),
    "gather": Movement(("self",), selects=True),
    "index": Movement(("self",), selects=True),
    "index_copy": Movement(("self", "source"), selects=True),
    "index_copy_": Movement(("self", "source"), selects=True),
    "index_fill_.int_Scalar": Movement(("self",), "value", selects=True),
    "index_select": Movement(("self",), selects=True),
    "masked_fill_.Scalar": Movement(("self",), "value"),
    "masked_fill_.Tensor": Movement(("self",), "value"),
    "masked_scatter_": Movement(("self", "source"), selects=True),
    "masked_select": Movement(("self",), selects=True),
    "put_": Movement(("self", "source"), selects=True),
    "roll": Movement(("self",)),
    "scatter.src": Movement(("self", "src"), selects=True),
    "scatter.value": Movement(("self",), "value", selects=True),
    "scatter_.src": Movement(("self", "src"), selects=True),
    "scatter_.value": Movement(("self",), "value", selects=True),
    "take": Movement(("self",), selects=True),
    "tril": Movement(("self",)),
    "tril_": Movement(("self",)),
    "triu": Movement(("self",)),
    "triu_": Movement(("self",)),
    "where": Movement(("self", "other")),
}

# These compute in float32, and all their results but the first stay so, as on a GPU.
NORMALISATIONS = {
    "_batch_norm_with_update",
    "_native_batch_norm_legit",
    "batch_norm_backward",
    "native_batch_norm",
    "native_batch_norm_backward",
    "native_layer_norm",
}

# A GPU sums these in float32 whatever the operands are. A CPU does not, or is slow at them in 16 bits.
WIDENED = {
    *NORMALISATIONS,
    *SCALED_BY_BETA,
    "_addmm_activation",
    "_convolution",
    "bmm",
    "convolution",
    "convolution_backward",
    "dot",
    "mm",
    "native_group_norm",
    "native_group_norm_backward",
    "native_layer_norm_backward",
}
