"""What the second release added to reports: sweeps, examples and warnings. BROKEN makes each case worse."""

import os

import gradgate
import numpy as np

BROKEN = bool(os.environ.get("BROKEN"))


def sine(x, factor):
    return gradgate.layer(np.sin, x).backward(lambda upstream, x: factor(x) * upstream * np.cos(x))


@gradgate.sweep(n=[2, 3, 4, 5])
def case_sweep(n=2):
    return sine(np.random.randn(n), lambda x: 2 if n == 4 or (BROKEN and n == 5) else 1).fixed_shapes()


def case_second_example():
    made = sine(np.random.randn(3), lambda x: 1 if len(x) == 3 else 3 if BROKEN else 1.01)
    return made.example(np.random.randn(4)).fixed_shapes()


def case_product():
    made = gradgate.layer(np.multiply, np.random.randn(3), np.random.randn(3))
    made = made.backward(lambda upstream, x, y: (upstream * y, upstream * x))
    return made.constant(1) if BROKEN else made
