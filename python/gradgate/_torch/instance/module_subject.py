"""The core of a PyTorch subject: slots, forward and backward."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from typing import Any

import torch
from torch import Tensor

from gradgate._adapter.errors import Unsupported, mark_deliberate
from gradgate._adapter.subject import (
    BACKWARD_SEED,
    Capsule,
    Forward,
    NextBackward,
    Output,
    Slot,
    Subject,
    Values,
    class_name,
)
from gradgate._case import tree
from gradgate._case.inputs import Inputs
from gradgate._case.layer import Declarations
from gradgate._core import Pass
from gradgate._torch.abilities import neighbours
from gradgate._torch.dispatch.counting import Counter
from gradgate._torch.dispatch.cuts import CutFinder
from gradgate._torch.dispatch.fallbacks import Fallbacks
from gradgate._torch.dispatch.inspection import Inspector
from gradgate._torch.instance import graph, memory
from gradgate._torch.instance.conditions import Conditions
from gradgate._torch.instance.conversion import stays_on_host
from gradgate._torch.instance.origin import explain
from gradgate._torch.instance.resident import Resident, resident
from gradgate._torch.instance.slots import Binding, is_float8, registered

Tensors = dict[str, Tensor]


class ModuleSubject(Subject):
    def __init__(
        self,
        layer: Any,
        registry: torch.nn.Module,
        declared: Declarations,
        inputs: Inputs,
        conditions: Conditions,
    ) -> None:
        """`registry` is the layer itself, or holds the modules and tensors that a function refers to."""
        super().__init__(layer, declared)
        self.registry = registry
        self.inputs = inputs
        self.conditions = conditions
        self.program: Callable[[Tensors], Tensors] = self.call_layer  # From copies of the inputs to outputs.
        self.call: Callable[..., Any] = partial(declared.forward, layer) if declared.forward else layer
        self.taps: list[Binding] = []
        self.built_flags = {name: module.training for name, module in registry.named_modules()}
        self.outputs: Tensors = {}
        self.fallbacks = Fallbacks(conditions.engine.watch if conditions.engine else None)
        # Entered around the next forward alone.
        self.once: Callable[[], AbstractContextManager[None]] = nullcontext
        self.recorded_cuts = CutFinder()
        self._run: Pass | None = None
        self._retained = False  # The last backward kept its graph for another.
        self._copies: Tensors = {}  # Of the inputs, as the last forward got them.
        self._waiting: tuple[Tensors, Pass | None, Tensors] | None = None  # An earlier forward's.
        self._modules: list[torch.nn.Module] = []
        self._listing: list[Binding] = []
        self._summaries: dict[str, graph.Summary] = {}  # Of the first recorded forward in each mode.
        self._gradients: dict[int, Tensor | None] = {}
        self._contiguous = set(filter(stays_on_host, inputs.masters))  # In every layout.

    def bindings(self) -> list[Binding]:
        masters = self.inputs.masters
        inputs = [
            Binding(name, "input" if master.requires_grad else "constant", masters, name, aliases)
            for (name, master), aliases in zip(masters.items(), self._input_aliases(), strict=True)
        ]
        return registered(self.registry) + inputs + self.taps

    def _input_aliases(self) -> list[list[str]]:
        return [self.inputs.aliases.get(name, []) for name in self.inputs.masters]

    def slots(self) -> list[Slot]:
        self._listing = self.bindings()
        self._gradients.clear()
        padding = {
            key: row for summary in self._summaries.values() for key, row in summary.padding_rows.items()
        }
        return [binding.describe(padding) for binding in self._listing]

    def binding(self, slot: int) -> Binding:
        if not self._listing:
            self._listing = self.bindings()
        return self._listing[slot]

    def read(self, slot: int, offset: int, values: Values) -> None:
        memory.read(memory.stored(self.binding(slot).tensor), offset, values)

    def write(self, slot: int, offset: int, values: Values, in_place: bool) -> None:
        tensor = self.binding(slot).tensor
        if len(values):
            memory.write(memory.stored(tensor), offset, values)
        if in_place and not tensor.is_inference():
            torch.autograd.graph.increment_version(tensor)

    def map(self, slot: int, use: str) -> Capsule | None:
        tensor = self._gradient(slot) if use == "gradient" else self.binding(slot).tensor
        return None if tensor is None else memory.mapped(memory.stored(tensor))

    def call_layer(self, copies: Tensors) -> Tensors:
        args, kwargs = self.inputs.bind(copies)
        returned = self.call(*args, **kwargs)
        found = tree.arrays(returned, "output", into_modules=False)
        return {name: memory.dense(torch.as_tensor(array)) for name, array in found.items()}

    def copy_inputs(self, run: Pass) -> Tensors:
        with torch.set_grad_enabled(run.autograd):
            return {
                name: memory.laid_out(master, "contiguous" if name in self._contiguous else run.inputs)
                for name, master in self.inputs.masters.items()
            }

    def _refilled(self, run: Pass) -> Tensors:
        """The tensors that the last forward got, with the inputs' present values."""
        copies = self.copy_inputs(run)
        with torch.no_grad():
            for name, last in self._copies.items():
                if last.shape == copies[name].shape and memory.address(last) and last.is_contiguous():
                    copies[name] = last.copy_(copies[name])
        return copies

    @contextmanager
    def running(self, run: Pass) -> Iterator[None]:
        """The conditions of a forward."""
        self._switch_mode(run.mode == "train")
        with torch.set_grad_enabled(run.autograd), self.conditions(run.seed, run.inputs, run.inspect):
            yield

    def evaluate(self, run: Pass, copies: Tensors, inspector: Inspector | None = None) -> None:
        self.outputs, self._run, self._retained = {}, None, False
        with (
            self.fallbacks.during((run.mode, run.autograd)),
            self.running(run),
            inspector.watching() if inspector else nullcontext(),
            self.once(),
        ):
            self.outputs = self.program(copies)
        self._run = run
        if run.autograd and run.mode not in self._summaries and not run.without_gradient:
            self._summaries[run.mode] = graph.summarise(self.outputs.values())
            self._modules = list(self.registry.modules())  # A first forward may add some.

    def forward(self, run: Pass) -> Forward:
        self._waiting = (self.outputs, self._run, self._copies) if run.keep_last else None
        finder = CutFinder() if run.inspect else None
        if finder:
            self.once = finder.watching
        try:
            forward = self._forward_in_some_layout(run)
        finally:
            self.once = nullcontext
        if finder and forward.traits:
            declared = "surrogate" in self.declared.facts
            forward.traits.straight_through = finder.places(every_cut=declared)
            # A reentrant checkpoint is a Function of PyTorch's own, and hides the cuts inside it.
            if declared and (finder.unexplained or graph.summarise(self.outputs.values()).functions):
                forward.traits.automatic_backward = False
        return forward

    def _forward_in_some_layout(self, run: Pass) -> Forward:
        try:
            return self._forward(run)
        except Exception:
            integers = {name for name, x in self.inputs.masters.items() if x.dtype not in memory.FLOATING}
            if run.inputs == "contiguous" or integers <= self._contiguous:
                raise
        # A layer that refuses strided labels, as `labels.view(-1)` does, can still get strided activations.
        self._contiguous |= integers
        return self._forward(run)

    def _frozen(self, run: Pass) -> AbstractContextManager[None]:
        """In backward too, where a checkpoint runs the forward again and must save the same tensors."""
        frozen = [tensor for slot in run.without_gradient for tensor in self.binding(slot).tensors()]
        return neighbours.without_gradient(frozen) if frozen else nullcontext()

    def _forward(self, run: Pass) -> Forward:
        watched = self.conditions.watches(run.inputs)
        may_compile = not self._modules and "torch._dynamo" in sys.modules and not self.conditions.promoted
        inspector = Inspector() if run.inspect or (watched and may_compile) else None
        counter = Counter() if run.count else None
        with self._frozen(run):
            self._copies = copies = self._refilled(run) if run.refill else self.copy_inputs(run)
            if run.passed_twice:
                first, second = (self.binding(slot).key for slot in run.passed_twice)
                copies[second] = copies[first]
            with counter or nullcontext():
                self.evaluate(run, copies, inspector)
        if run.inputs != "contiguous" and any(map(memory.is_freed, copies.values())):
            # Backward would restore as much memory as a contiguous tensor takes, and write past its end.
            raise RuntimeError("the layer frees the storage of an input, so it cannot be given a view")
        traits = inspector.traits(graph.summarise(self.outputs.values()).functions) if inspector else None
        if inspector and traits and inspector.compiled and self.conditions.watches(run.inputs):
            # Watching its draws keeps a layer eager, so one that makes none is left alone from now on.
            traits.compiler_bypassed = not self.conditions.drawing(run.inputs).isdisjoint(inspector.draws)
            if not traits.compiler_bypassed:
                self.conditions = self.conditions.unwatched()
        originals = self.inputs.masters.items() if run.watch_inputs else ()
        return Forward(
            [
                Output(
                    name,
                    memory.export(y),
                    run.autograd and y.requires_grad and not is_float8(y),
                    is_float8(y),
                )
                for name, y in self.outputs.items()
            ],
            [name for name, master in originals if not memory.same_values(master, copies[name])],
            traits,
            counter.cost if counter else None,
        )

    def upstream_tensors(self, upstream: list[Values], layout: str = "contiguous") -> Tensors:
        """For those outputs of the last forward that take part in backward."""
        tensors = {}
        for (name, output), values in zip(self.outputs.items(), upstream, strict=True):
            if output.requires_grad and len(values):
                tensor = memory.from_values(values, output)
                tensors[name] = tensor if layout == "contiguous" else memory.laid_out(tensor, layout)
        return tensors

    def differentiate(self, upstream: Tensors, accumulate: bool = False, retain: bool = False) -> None:
        run, self._run = self._run, self._run if retain else None
        if run is None:
            raise RuntimeError("backward needs a forward of its own")
        own = self._own_leaves()
        self._forget_gradients(() if accumulate else own.values())
        if not upstream or not run.autograd:
            return
        # The layer may reach tensors of the caller's, through globals. Their gradients stay as they are.
        foreign = [
            (leaf, leaf.grad)
            for key, leaf in self._summaries.get(run.mode, graph.Summary()).leaves.items()
            if key not in own
        ]
        try:
            for leaf, _ in foreign:
                leaf.grad = None
            with (
                self.fallbacks.during(run.mode),
                self._frozen(run),
                self.conditions(run.seed ^ BACKWARD_SEED, run.inputs, run.inspect),
            ):
                # A view of a frozen tensor needs a gradient only while that tensor does.
                if names := [name for name in upstream if self.outputs[name].requires_grad]:
                    outputs = [self.outputs[name] for name in names]
                    graph.run_backward(outputs, [upstream[name] for name in names], retain)
        finally:
            for leaf, gradient in foreign:
                leaf.grad = gradient

    def drop_gradients(self) -> None:
        self._forget_gradients(self._own_leaves().values())

    def _forget_gradients(self, tensors: Iterable[Tensor]) -> None:
        self._gradients.clear()
        for tensor in tensors:
            tensor.grad = None

    def _own_leaves(self) -> dict[int, Tensor]:
        tensors = [*self.inputs.masters.values(), *(tap.tensor for tap in self.taps)]
        for module in self._modules:
            tensors += [tensor for _, tensor in module._parameters.items() if tensor is not None]
        return {id(tensor): tensor for tensor in tensors if tensor.is_leaf}

    def backward(self, upstream: list[Values], layout: str, accumulate: bool) -> None:
        options, self.next_backward = self.next_backward, NextBackward()
        tensors = self.upstream_tensors(upstream, layout)
        try:
            for name in tensors if options.change_outputs else ():
                self.outputs[name].add_(1)
        except RuntimeError as refusal:
            mark_deliberate(refusal)
            raise
        run, second = self._run, self._retained
        self._retained = options.retain
        try:
            with self._watching(tensors) if options.watch else nullcontext():
                self.differentiate(tensors, accumulate, options.retain)
        except RuntimeError as error:
            if run:
                explain(error, self.outputs.values(), partial(self._repeat, run, tensors, accumulate, second))
            raise
        if self._waiting:
            (self.outputs, self._run, self._copies), self._waiting = self._waiting, None

    def _repeat(self, run: Pass, upstream: Tensors, accumulate: bool, second: bool, in_full: bool) -> None:
        self._forward(run)
        if second and in_full:
            self.differentiate(upstream, retain=True)
        self.differentiate(upstream, accumulate)

    def _watching(self, upstream: Tensors) -> AbstractContextManager[None]:
        weights = {each.name: each.tensor for each in registered(self.registry)}
        return neighbours.watching(self.watch, upstream, self._copies, weights)

    def replace_input(self, slot: int, shape: Sequence[int], values: Values) -> None:
        binding = self.binding(slot)
        old = binding.tensor
        if binding.table is not self.inputs.masters or not memory.address(old):
            raise Unsupported(f"{binding.name} is no dense input")
        if old.is_complex() and shape[-1] != 2:
            raise ValueError(f"{binding.name} is complex, so its last axis is a pair")
        made = torch.zeros(
            tuple(shape[:-1] if old.is_complex() else shape), dtype=old.dtype, device=old.device
        )
        memory.write(made, 0, values)
        binding.table[binding.key] = made.requires_grad_(old.requires_grad)
        self._gradients.clear()

    def _gradient(self, slot: int) -> Tensor | None:
        if slot not in self._gradients:
            binding = self.binding(slot)
            self._gradients[slot] = binding.gradient() if binding.tensor.is_leaf else None
        return self._gradients[slot]

    def has_gradient(self, slot: int) -> bool:
        return self._gradient(slot) is not None

    def read_gradient(self, slot: int, offset: int, values: Values) -> None:
        if (gradient := self._gradient(slot)) is None:
            values.fill(0)
        else:
            memory.read(gradient, offset, values)

    def abilities(self) -> set[str]:
        return super().abilities() | ({"resident"} if self.conditions.on_device else set())

    def resident(self, slot: int, gradient: bool) -> Resident | None:
        return resident(self._gradient(slot) if gradient else self.binding(slot).tensor)

    def hold_constant(self, slot: int) -> None:
        master = self.binding(slot).tensor
        master.requires_grad_(False).grad = None
        self._gradients.clear()

    def flush_caches(self) -> None:
        if self.conditions.engine:
            self.conditions.engine.flush()
        super().flush_caches()

    def mode(self) -> str | None:
        if self.registry is not self.layer and not self.registry._modules:
            return None
        return "train" if self.registry.training else "eval"

    def _switch_mode(self, training: bool) -> None:
        if self.mode() is None or training == self.registry.training:
            return
        self.registry.train(training)
        if training == self.built_flags[""]:
            for name, module in self.registry.named_modules():
                module.training = self.built_flags.get(name, training)

    def layer_classes(self) -> list[str]:
        modules = [module for _, module in tree.walk(self.layer) if tree.is_module(module)]
        # Parametrisation puts a class of its own making in the place of the user's.
        classes = map(torch.nn.utils.parametrize.type_before_parametrizations, modules)
        return sorted(set(map(class_name, classes)))

    def export(self, array: Any) -> Capsule:
        return memory.export(torch.as_tensor(array))

    def array_like(self, values: Values, model: Any) -> Any:
        return torch.tensor(values).to(torch.as_tensor(model))
