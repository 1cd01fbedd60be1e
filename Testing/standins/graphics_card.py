"""A second torch device that computes on the CPU, so that the code for a GPU runs on any machine.

Like CUDA it refuses to mix its tensors with the CPU's, or to hand them to numpy. It says nothing of CUDA's kernels,
their rounding or their speed. Registering a device cannot be undone, so use it in a process of its own.
"""

from functools import cache

import torch
from torch.utils._python_dispatch import TorchDispatchMode, return_and_correct_aliasing
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

NAME = "card"
aten = torch.ops.aten
TRANSFERS = {aten._to_copy, aten.copy_}
READING_BACK = {aten._local_scalar_dense, aten.nonzero, aten._linalg_eigh}
INDEXING = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}


class CardTensor(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, stored):
        tensor = cls._make_wrapper_subclass(
            cls, stored.shape, stored.stride(), stored.storage_offset(), dtype=stored.dtype, device=f"{NAME}:0"
        )
        tensor.stored = stored
        return tensor

    def tolist(self):
        return self.cpu().tolist()

    @classmethod
    def __torch_dispatch__(cls, operation, types, args=(), kwargs=None):
        raise AssertionError("a tensor outlived its card")


class Card(TorchDispatchMode):
    """Inside this context the device works. `waits` counts the operations at which a CPU would wait for CUDA."""

    def __init__(self):
        super().__init__()
        _setup_privateuseone_for_python_backend(NAME)
        getattr(torch, NAME).get_amp_supported_dtype = lambda: [torch.bfloat16, torch.float16]
        torch._C._set_only_lift_cpu_tensors(True)  # or torch.tensor(..., device=) would pass us by
        torch.autograd.set_multithreading_enabled(False)
        self.waits = 0

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        kwargs, kind = kwargs or {}, operation.overloadpacket
        tensors = []

        def unwrap(tensor):
            tensors.append(tensor)
            return getattr(tensor, "stored", tensor)

        stored_args, stored_kwargs = with_tensors(args, unwrap), with_tensors(kwargs, unwrap)
        from_card = any(isinstance(each, CardTensor) for each in tensors)
        to_card = torch.device(kwargs["device"]).type == NAME if kwargs.get("device") else from_card
        if not (from_card or to_card):
            return operation(*args, **kwargs)

        strays = [each for each in tensors if not isinstance(each, CardTensor) and each.ndim]
        may_stray = kind in TRANSFERS or (kind in INDEXING and isinstance(args[0], CardTensor))
        if (strays and not may_stray) or kwargs.get("generator"):
            raise RuntimeError(f"{operation} mixes the card with the CPU")
        self.waits += bool((strays and not kwargs.get("non_blocking")) or not to_card or kind in READING_BACK)

        if kind is aten._conj:  # a lazy view, which torch would ignore at this level
            return CardTensor(args[0].stored.conj_physical())
        result = operation(*stored_args, **stored_kwargs | ({"device": "cpu"} if "device" in kwargs else {}))
        if not to_card or (kind is aten.copy_ and not isinstance(args[0], CardTensor)):
            return result
        result = with_tensors(result, CardTensor)
        return return_and_correct_aliasing(operation, args, kwargs, result) if has_aliases(operation) else result


def with_tensors(value, change):
    """Like torch's `tree_map` over the tensors in `value`, which would take most of a test's time."""
    if isinstance(value, torch.Tensor):
        return change(value)
    if isinstance(value, (list, tuple)):
        return type(value)([with_tensors(each, change) for each in value])
    return {key: with_tensors(each, change) for key, each in value.items()} if isinstance(value, dict) else value


@cache
def has_aliases(operation):
    return any(each.alias_info for each in operation._schema.arguments)
