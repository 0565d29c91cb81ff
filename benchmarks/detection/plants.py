"""The grid of planted errors, and the layer that each is planted in. Needs only NumPy, as JAX shares it."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy
from numpy.typing import NDArray

BATCH = 4
LEAK = 0.1
# The side of the square weight, and how often each plant is repeated at that size.
REPEATS = {10: 14, 32: 12, 100: 6, 316: 2, 1000: 1}
FLIP = 2.0


class Plant(NamedTuple):
    """In y = activation(x Wᵀ), backward multiplies one element of W's gradient, or all, by 1 - error."""

    side: int
    kinked: bool  # Leaky ReLU in place of tanh.
    dtype: str
    everywhere: bool
    error: float
    seed: int

    def arrays(self) -> tuple[NDArray[numpy.floating], ...]:
        """The weight, the input, and the factor on each element of the gradient."""
        random = numpy.random.default_rng(self.seed)
        weight = random.standard_normal((self.side, self.side)) / self.side**0.5
        x = random.standard_normal((BATCH, self.side))
        factor = numpy.ones_like(weight)
        factor.flat[slice(None) if self.everywhere else random.integers(factor.size)] -= self.error
        return tuple(each.astype(self.dtype) for each in (weight, x, factor))


def grid(largest: int, seed: int) -> Iterator[Plant]:
    """Every plant, and a healthy layer (an error of 0) beside each set."""
    errors = [(everywhere, 10.0**-digits) for everywhere in (True, False) for digits in range(7)]
    errors += [(False, FLIP), (True, 0.0)]
    seeds = itertools.count(10_000 * seed)
    for side, repeats in REPEATS.items():
        settings = itertools.product(range(repeats), (False, True), ("float64", "float32"), errors)
        for _, kinked, dtype, (everywhere, error) in settings:
            if side**2 <= largest:
                yield Plant(side, kinked, dtype, everywhere, error, next(seeds))
