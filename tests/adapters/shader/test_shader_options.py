"""The options of a manifest."""

import json

import pytest

SHADER = """#version 450
layout(local_size_x = 1) in;
layout(push_constant) uniform Settings { float gain; };
layout(binding = 0) buffer X { float x[]; };
layout(binding = 1) buffer Y { float y[]; };
void main() { y[gl_WorkGroupID.x] = FACTOR * x[gl_WorkGroupID.x]; }
"""


def scaling(folder, forward, backward, **more):
    content = {
        "sizes": [{"n": 3}, {"n": 4}],
        "options": {"gain": [2, 0.5]},
        "push_constants": {"gain": "gain"},
        "tensors": {"x": {"role": "input", "shape": ["n"]}, "y": {"role": "output", "shape": ["n"]}},
        "forward": [{"shader": "forward.comp", "bindings": ["x", "y"], "groups": ["n"]}],
        "backward": [{"shader": "backward.comp", "bindings": ["grad(y)", "grad(x)"], "groups": ["n"]}],
    }
    for name, factor in (("forward", forward), ("backward", backward)):
        (folder / f"{name}.comp").write_text(SHADER.replace("FACTOR", factor))
    (folder / "scale.gradgate.json").write_text(json.dumps(content | more))
    return folder / "scale.gradgate.json"


TWO = "max(2, gain)"


@pytest.mark.parametrize(
    ("forward", "backward", "failing"),
    [("gain", "gain", None), (TWO, TWO, "options"), ("gain", TWO, "gradient")],
)
def test_each_value_is_checked_at_each_size_and_must_change_something(
    installation, tmp_path, forward, backward, failing
):
    run = installation.check(scaling(tmp_path, forward, backward), "--contract", "gradient,options")
    assert len(run.results) == 4, run.output
    for result in run.results:
        assert result["status"] == ("fail" if result["contract"] == failing else "pass"), run.output


@pytest.mark.parametrize("more", [{}, {"constants": {"gain": 3}}, {"sweep": {"n": [2, 5]}}])
def test_a_reference_gets_the_option_and_its_default(installation, tmp_path, more):
    (tmp_path / "plain.py").write_text(
        "import gradgate, numpy as np\n"
        "def case(gain=7.0):\n"
        "    made = gradgate.layer(lambda x: gain * x, x=np.ones(3))\n"
        "    return made.backward(lambda upstream, x: {'x': gain * upstream})\n"
    )
    manifest = scaling(tmp_path, "gain", "gain", reference={"target": "plain.py"}, **more)
    run = installation.check(manifest, "--contract", "parity,options")
    assert run.code == 0 and {result["status"] for result in run.results} == {"pass"}, run.output
