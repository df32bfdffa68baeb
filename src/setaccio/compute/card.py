"""Arrays on their way to and from the GPU. PyTorch is imported only once it is needed."""

from importlib.util import find_spec
from typing import Any

import numpy as np

_DLPACK_CUDA = 2, 13  # plain memory, and managed
_STAGE_BYTES = 1 << 23


def obstacle() -> str | None:
    """Why no search can run on a GPU here, or None if one can."""
    if not (find_spec("torch") and find_spec("triton")):
        return "PyTorch and Triton are not both installed (pip install 'setaccio[gpu]')"
    import torch

    if not (torch.version.cuda and torch.cuda.is_available()):
        return f"PyTorch {torch.__version__} finds no CUDA GPU"
    return None


def require_gpu() -> None:
    if reason := obstacle():
        raise RuntimeError(f"device='cuda' cannot be used: {reason}. Use device='cpu'.")


def room() -> int:
    """The bytes that are free on the card, those in PyTorch's cache included."""
    import torch

    stats = torch.cuda.memory_stats_as_nested_dict()
    kinds = "reserved_bytes", "active_bytes", "inactive_split_bytes"
    reserved, active, split = (stats[kind]["all"]["current"] if stats else 0 for kind in kinds)
    return torch.cuda.mem_get_info()[0] + reserved - active - split


def wait() -> None:
    """Wait for the work that this thread has queued."""
    import torch

    torch.cuda.current_stream().synchronize()


def on_card(array: Any) -> bool:
    """Whether `array` is in a GPU's memory, be it PyTorch's, CuPy's or another library's."""
    if array is None or (kind := type(array)) is np.ndarray:  # the usual cases, quickly
        return False
    if not (hasattr(kind, "__cuda_array_interface__") and hasattr(kind, "__dlpack_device__")):
        return False
    return array.__dlpack_device__()[0] in _DLPACK_CUDA


def to_card(array: Any) -> Any:
    """`array` as a contiguous tensor that kernels can read. It may share memory with `array`."""
    import torch

    tensor = (_tensor(array).cuda() if on_card(array) else _upload(array)).contiguous()
    if tensor.dtype == torch.bool:
        return tensor.view(torch.uint8)
    if tensor.dtype in (torch.uint16, torch.uint32, torch.uint64):  # PyTorch can barely use these
        return tensor.double()
    return tensor


def to_host(array: Any) -> Any:
    """A NumPy copy of an array on the card. Anything else is returned as it is."""
    return _tensor(array).cpu().numpy() if on_card(array) else array


def _tensor(array: Any) -> Any:
    import torch

    if isinstance(array, torch.Tensor):
        tensor = array.detach()
    else:  # a view that runs backwards would abort PyTorch
        backwards = min(getattr(array, "strides", None) or (0,)) < 0
        tensor = torch.from_dlpack(array.copy() if backwards else array)
    return tensor.float() if tensor.is_floating_point() and tensor.itemsize < 4 else tensor


def _upload(array: np.ndarray) -> Any:
    """Copy through small pinned buffers, which is several times faster than directly."""
    import torch

    source = torch.from_dlpack(np.frombuffer(np.ascontiguousarray(array), array.dtype))
    target, step = torch.empty_like(source, device="cuda"), _STAGE_BYTES // array.itemsize
    for piece, place in zip(source.split(step), target.split(step), strict=True):
        place.copy_(piece.pin_memory(), non_blocking=True)
    return target.view(array.shape)
