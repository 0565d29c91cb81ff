"""Finds the tensors that a module holds or uses without registering them."""

import numpy
from torch import Tensor
from torch.nn.parameter import Parameter, is_lazy

from gradgate._adapter.subject import HiddenTensor
from gradgate._case import tree
from gradgate._torch.instance import graph, memory
from gradgate._torch.instance.module_subject import ModuleSubject


def _holds_state(array: object) -> bool:
    """A tensor with a history is a result, derived from the slots."""
    return (
        isinstance(array, Tensor)
        and not is_lazy(array)
        and array.is_leaf
        and not array.is_meta
        and not memory.is_freed(array)
    )


def hidden_tensors(subject: ModuleSubject) -> list[HiddenTensor]:
    own = [tensor for binding in subject.bindings() for tensor in binding.tensors()]
    seen = set(map(id, own))
    own_memory = set(map(memory.address, own)) - {0}
    leaves = graph.summarise(subject.outputs.values()).leaves

    held = list(tree.arrays(subject.layer).items())
    # A plain leaf that each forward makes anew is scratch space, as for a step of an inner optimiser.
    lasting = {key for summary in subject._summaries.values() for key in summary.leaves}
    held += [
        (f"an unnamed tensor of shape {list(leaf.shape)}", leaf)
        for key, leaf in leaves.items()
        if key in lasting or isinstance(leaf, Parameter)
    ]
    found = []
    for name, array in held:
        if id(array) in seen:
            continue
        seen.add(id(array))
        if isinstance(array, numpy.ndarray) and array.dtype.kind in "biuf":
            found.append(HiddenTensor(name, array.astype(numpy.float64).__dlpack__(), False))
        elif _holds_state(array) and memory.address(array) not in own_memory:  # Not a view of a slot.
            found.append(HiddenTensor(name, memory.export(array), id(array) in leaves))
    return found
