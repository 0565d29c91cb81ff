"""Records a layer once, as compilers and exporters do, and then runs the record in its place."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import _disable_current_modes

from gradgate._adapter.errors import Unsupported, describe
from gradgate._core import Pass
from gradgate._torch.dispatch.interception import Interception, Operator
from gradgate._torch.instance.conditions import uncompiled
from gradgate._torch.instance.module_subject import ModuleSubject, Tensors
from gradgate._torch.instance.slots import registered

Flat = Callable[..., Sequence[Tensor]]


class _Replay(torch.autograd.Function):
    """Runs the first part of a joint record in forward, and the rest in backward."""

    @staticmethod
    def forward(ctx: Any, joint: "_Joint", *arguments: Tensor) -> tuple[Tensor, ...]:
        ctx.joint, ctx.interpreter = joint, torch.fx.Interpreter(joint.record, garbage_collect_values=False)
        ctx.interpreter.env.update(zip(joint.arguments, (each.detach() for each in arguments), strict=True))
        with torch.enable_grad():  # Some kernels keep what their backward needs only while autograd is on.
            results = _run(ctx.interpreter, joint.forward_nodes, joint.outputs)
        outputs = [each.clone() for each in results]
        ctx.mark_non_differentiable(
            *(y for y, claims in zip(outputs, joint.claims, strict=True) if not claims)
        )
        return tuple(outputs)

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> tuple[Tensor | None, ...]:
        joint = ctx.joint
        claimed = [each.contiguous() for each, claims in zip(upstream, joint.claims, strict=True) if claims]
        ctx.interpreter.env.update(zip(joint.upstream, claimed, strict=True))
        return None, *_run(ctx.interpreter, joint.backward_nodes, joint.gradients)


def _run(interpreter: Any, nodes: Sequence[Any], wanted: Sequence[Any]) -> list[Any]:
    for node in nodes:
        interpreter.env[node] = interpreter.run_node(node)
    return [None if node is None else interpreter.env[node] for node in wanted]


class _RefusingReplays(Interception):
    """A record holds no generator's state, so it would draw anew what a checkpoint draws a second time."""

    def __init__(self) -> None:
        super().__init__()
        self._states: list[Tensor] = []

    def intercept(self, operator: Operator, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if torch.Tag.nondeterministic_seeded not in operator.tags:
            return operator(*args, **kwargs)
        before = torch.get_rng_state()
        result = operator(*args, **kwargs)
        with _disable_current_modes():
            if not torch.equal(before, torch.get_rng_state()):
                if any(torch.equal(before, earlier) for earlier in self._states):
                    raise Unsupported("it rewinds the random generator, which a record cannot do")
                self._states.append(before)
        return result


class _Joint:
    """Forward and backward in one graph, with the user's own backward code recorded operator by operator."""

    def __init__(self, flat: Flat, arguments: list[Tensor], outputs: list[Tensor]) -> None:
        from torch.fx.experimental.proxy_tensor import make_fx

        self.claims = [output.requires_grad for output in outputs]
        if not any(self.claims):
            raise Unsupported("no output claims a gradient")
        count = len(arguments)

        def both(*tensors: Tensor) -> list[Tensor | None]:
            sources = [each for each in tensors[:count] if each.requires_grad]
            results = flat(*tensors[:count])
            upstream = [each.clone() for each in tensors[count:]]  # Marks where backward begins.
            claiming = [result for result, claims in zip(results, self.claims, strict=True) if claims]
            found = iter(torch.autograd.grad(claiming, sources, upstream, allow_unused=True))
            return [*results, *(next(found) if each.requires_grad else None for each in tensors[:count])]

        examples = [output.detach().contiguous().clone() for output in outputs if output.requires_grad]

        def watched(*tensors: Tensor) -> list[Tensor | None]:
            with _RefusingReplays():
                return both(*tensors)

        self.record = make_fx(watched, _error_on_data_dependent_ops=False)(*arguments, *examples)
        *nodes, end = self.record.graph.nodes
        given = count + len(examples)
        self.arguments, self.upstream, body = nodes[:count], nodes[count:given], nodes[given:]
        split = next(place for place, node in enumerate(body) if self.upstream[0] in node.all_input_nodes)
        self.forward_nodes, self.backward_nodes = body[:split], body[split:]
        self.outputs, self.gradients = end.args[0][: len(outputs)], end.args[0][len(outputs) :]

    def __call__(self, *arguments: Tensor) -> Sequence[Tensor]:
        outputs: Sequence[Tensor] = _Replay.apply(self, *arguments)
        return outputs


def _trace(flat: Flat, arguments: list[Tensor]) -> Flat:
    """Custom autograd Functions stay calls in such a trace, so they keep their own backward."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # The contract measures what the tracer can only suspect.
        traced = torch.jit.trace(flat, tuple(arguments), check_trace=False, strict=False)

    def replay(*tensors: Tensor) -> Sequence[Tensor]:
        with torch.jit.optimized_execution(False):  # type: ignore[attr-defined]
            outputs: Sequence[Tensor] = traced(*tensors)
        return outputs

    return replay


def capture(subject: ModuleSubject, run: Pass, with_backward: bool) -> None:
    subject.evaluate(run, subject.copy_inputs(run))
    outputs, eager = subject.outputs, subject.program
    bindings = registered(subject.registry)
    input_names = list(subject.inputs.masters)

    def arguments(copies: Tensors) -> list[Tensor]:
        """Tracers know tensors by identity, so the module's own can stand as arguments of the record."""
        return [*copies.values(), *(tensor for binding in bindings for tensor in binding.tensors())]

    def flat(*tensors: Tensor) -> tuple[Tensor, ...]:
        copies = {name: tensor.clone() for name, tensor in zip(input_names, tensors, strict=False)}
        return tuple(eager(copies).values())

    examples = arguments(subject.copy_inputs(run))
    try:
        with subject.running(run), uncompiled():
            record = (
                _Joint(flat, examples, list(outputs.values())) if with_backward else _trace(flat, examples)
            )
    except RuntimeError as error:  # The same forward has just run eagerly, so the limit is the tracer's.
        raise Unsupported(f"PyTorch cannot record this layer: {describe(error)}") from error
    names = list(outputs)
    subject.program = lambda copies: dict(zip(names, record(*arguments(copies)), strict=True))
