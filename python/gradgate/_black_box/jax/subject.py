"""A subject for a JAX function or module."""

import inspect
import pickle
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy

from gradgate._adapter.errors import Unsupported, describe
from gradgate._adapter.subject import Cost, DroppedWork, Forward, Traits, class_name
from gradgate._black_box import arrays
from gradgate._black_box.jax import jaxprs
from gradgate._black_box.jax.cuts import CutFinder
from gradgate._black_box.jax.dropped import dropped_work
from gradgate._black_box.jax.holdings import Holdings, is_state
from gradgate._black_box.jax.modules import is_inexact, is_instance, is_slot
from gradgate._black_box.jax.program import JaxProgram
from gradgate._black_box.programs import Arrays, float64_enabled
from gradgate._black_box.subject import BlackBoxSubject, own_copy
from gradgate._case import tree
from gradgate._case.inputs import Inputs
from gradgate._case.layer import Declarations, Example
from gradgate._core import Pass

_NARROWEST_FIRST = ("bfloat16", "float16", "float32", "float64")
# A Linen module is told its mode by a keyword. These are the usual ones, with their values in train mode.
_MODE_KEYWORDS = {
    "train": True,
    "training": True,
    "is_training": True,
    "deterministic": False,
    "use_running_average": False,
}


def _mode_keywords(layer: Any, declared: Declarations, example: Example) -> dict[str, bool]:
    """With the values that the example gives them, else their defaults, else those of train mode."""
    if not is_instance(layer, "flax.linen"):
        return {}
    given = {name: value for name, value in example.kwargs.items() if name in _MODE_KEYWORDS}
    if not given and not declared.forward and not getattr(declared, "reference", None) and callable(layer):
        later = list(inspect.signature(layer.__call__).parameters.values())[len(example.args) :]
        fixed = {name for name in _MODE_KEYWORDS if vars(layer).get(name) is not None}
        given = {each.name: each.default for each in later if each.name in _MODE_KEYWORDS.keys() - fixed}
    return {name: value if isinstance(value, bool) else _MODE_KEYWORDS[name] for name, value in given.items()}


def _initialised(layer: Any, declared: Declarations, example: Example) -> Any:
    """A Linen module that came without variables gets new ones."""
    if not is_instance(layer, "flax.linen") or layer.scope is not None:
        return layer
    kwargs = example.kwargs | _mode_keywords(layer, declared, example)
    method = None if callable(layer) else declared.forward
    return layer.bind(layer.init(jax.random.key(0), *example.args, method=method, **kwargs))


class JaxSubject(BlackBoxSubject):
    def __init__(self, layer: Any, declared: Declarations, example: Example, float64: bool) -> None:
        layer = _initialised(layer, declared, example)
        self._held = held = Holdings(layer, example)
        states = filter(is_state, (*example.args, *example.kwargs.values()))
        passed_on = {id(leaf) for leaf in jax.tree_util.tree_leaves(list(states))}
        inputs = Inputs(example, lambda x: own_copy(x) if is_slot(x) and id(x) not in passed_on else None)
        self._jax = program = JaxProgram(held, declared, inputs)
        program.mode = held.mode
        if keywords := _mode_keywords(layer, declared, example):
            program.mode = "train" if all(_MODE_KEYWORDS[k] == v for k, v in keywords.items()) else "eval"
            program.mode_keywords = lambda mode: {k: _MODE_KEYWORDS[k] == (mode == "train") for k in keywords}
        self._declares_surrogate = "surrogate" in declared.facts
        if held.captured:
            self._excuse_constants(declared, inputs)
        if float64:
            program.note_shipped_types()
            with float64_enabled(True):
                for table in (*held.tables.values(), inputs.masters):
                    table.update({name: arrays.widened(array) for name, array in table.items()})
        super().__init__(layer, declared, inputs, float64, program)

    def _excuse_constants(self, declared: Declarations, inputs: Inputs) -> None:
        """A closure holds masks and targets as well as weights. Only what gets a gradient is held to it."""
        names = list(self._held.captured)
        try:
            constants = self._without_gradient(names, inputs)
        except Exception:  # A custom_vjp cannot be differentiated by what it closes over.
            constants = names
            self._jax.undifferentiated = names
            try:
                self._without_gradient([n for n, x in inputs.masters.items() if is_inexact(x)], inputs)
            except Exception:
                constants = []
                self._held.leave_captured()
        self._jax.undifferentiated = constants
        earlier = declared.facts.get("surrogate")
        if constants and (earlier is None or earlier["tensors"]):
            reason = earlier["reason"] if earlier else "the function closes over it, and gives it no gradient"
            tensors = [*(earlier["tensors"] if earlier else ()), *constants]
            declared.facts = declared.facts | {"surrogate": {"reason": reason, "tensors": tensors}}

    def _without_gradient(self, names: list[str], inputs: Inputs) -> list[str]:
        """Those whose gradient is not finite as built, or is zero nearby too."""
        random = numpy.random.default_rng(0)
        buffers = dict(self._held.tables["buffer"])

        def noise(array: Any) -> Any:
            return jnp.asarray(random.uniform(0.5, 1, array.shape), array.dtype)

        def gradients(moved: Arrays) -> Arrays:
            outputs = self._jax.forward(inputs.masters | moved, names)
            self._held.tables["buffer"].update(buffers)
            return self._jax.backward({name: noise(y) for name, y in outputs.items() if is_inexact(y)})

        built = gradients({})
        nearby = gradients({name: x + noise(x) / 100 for name, x in self._held.captured.items()})
        return [name for name in names if not (jnp.isfinite(built[name]).all() and nearby[name].any())]

    def abilities(self) -> set[str]:
        abilities = super().abilities() - {"cloning", "saving"}
        return abilities | {"cloning", "saving"} if "" in self._held.modules else abilities

    def _listed(self, role: str) -> Arrays:
        return self._held.tables.get(role, self._inputs.masters)

    def _put(self, role: str, name: str, array: Any) -> None:
        self._listed(role)[name] = array

    def _differentiable(self) -> list[str]:
        return [*self._held.tables["parameter"], *super()._differentiable()]

    def mode(self) -> str | None:
        return self._jax.mode

    def _switch_mode(self, mode: str) -> None:
        self._jax.mode = mode

    def forward(self, run: Pass) -> Forward:
        self._jax.seed = run.seed
        result = super().forward(run)
        if run.trace_effects:
            result = result._replace(dropped=self._dropped_work())
        return result._replace(traits=self._traits()) if run.inspect else result

    def _dropped_work(self) -> list[DroppedWork]:
        names = sorted(self._held.arrays() | self._inputs.masters)
        with self._running(0):
            return dropped_work(self._jax.traced, names, self._held.tables["parameter"])

    @contextmanager
    def _counting(self, cost: Cost) -> Iterator[None]:
        yield
        cost.compiles = True
        with suppress(Exception):  # A layer that needs concrete values cannot be traced.
            cost.operators, cost.bytes = jaxprs.size_of(self._jax.traced())

    def _traits(self) -> Traits:
        try:
            with self._running(0):
                program = self._jax.traced()
        except Exception:
            return Traits()
        tokens, finder = list(jaxprs.tokens(program)), CutFinder(program)
        cuts = finder.chosen(every_cut=self._declares_surrogate)
        with self._running(0):
            places = (
                sorted({finder.places[cut] for cut in cuts}) if cuts and self._jax.can_hold_cuts() else []
            )
        # Holding the cuts explains neither a rule of the user's, nor a constant that gets no gradient.
        unexplained = (self._declares_surrogate and finder.hand_written) or self._jax.undifferentiated
        floating = (t for t in tokens if isinstance(t, numpy.dtype) and t.name in _NARROWEST_FIRST)
        narrowest = min((t.name for t in floating), key=_NARROWEST_FIRST.index, default="float64")
        return Traits(
            narrowest="float64" if self._float64 else narrowest,
            automatic_backward=not (places and unexplained)
            and not any(isinstance(t, str) and t.startswith("custom_v") for t in tokens),
            straight_through=places,
            batching_rule=any(isinstance(token, str) and token == "custom_vmap_call" for token in tokens),
        )

    def variant(self, name: str, run: Pass) -> bool:
        if name in ("recording_cuts", "holding_estimators", "holding_cuts"):
            self._jax.cutting = name
            return True
        if name.startswith("mapped"):
            axis = int(name.removeprefix("mapped"))
            if not any(is_inexact(x) and axis <= x.ndim for x in self._inputs.masters.values()):
                raise Unsupported(f"no floating input has a place {axis} for a new axis")
            self._jax.mapped_axis = axis
            self._jax.forget()
        elif name != "compiled":
            return super().variant(name, run)
        try:
            with self._running(run.seed):
                self._jax.traced()
        except Exception as error:
            raise Unsupported(f"JAX cannot trace the layer: {describe(error)}") from error
        # It has been compiled all along, so the other side of that comparison is the eager one.
        self._jax.eager = name == "compiled"
        return True

    def layer_classes(self) -> list[str]:
        parts = (part for module in self._held.modules.values() for _, part in tree.walk(module.given))
        return sorted(
            {class_name(type(part)) for part in parts if callable(part) and not inspect.isroutine(part)}
        )

    def _built(self) -> dict[str, Any]:
        return self._held.build(self._held.arrays(), self._jax.mode)

    def clone(self) -> "JaxSubject":
        with self._running(0):
            copies = {prefix: self._held.modules[prefix].copy(each) for prefix, each in self._built().items()}
            layer, example = self._held.assemble(
                copies, self._held.arrays(), self._inputs.bind(self._inputs.masters)
            )
        made = JaxSubject(layer, replace(self.declared), example, self._float64)
        made._constants |= self._constants
        if not self._held.mode:
            made._jax.mode = self._jax.mode
        return made

    def save(self) -> bytes:
        with self._running(0):
            return pickle.dumps(
                {name: self._held.modules[name].save(each) for name, each in self._built().items()}
            )

    def load(self, checkpoint: bytes) -> None:
        saved, modules = pickle.loads(checkpoint), self._held.modules
        with self._running(0):
            loaded = {name: modules[name].load(each, saved[name]) for name, each in self._built().items()}
            self._held.adopt(loaded)
        self._jax.forget()
