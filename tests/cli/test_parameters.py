CASES = """
import numpy as np
import gradgate

def case(length=4, name="sine"):
    assert name == "sine"
    slope = np.cos if length != 9 else np.sin
    return gradgate.layer(np.sin, np.random.randn(length)).backward(lambda upstream, x: upstream * slope(x))

def case_plain():
    return case()
"""


def test_a_parameter_reaches_the_case_its_results_and_their_replay_lines(project):
    project.write("sized.py", CASES)
    run = project.reporting(
        "check", "sized.py", "--contract", "gradient", "--set", "length=9", "--set", "name=sine"
    )
    failed, plain = run.results
    assert (failed["status"], failed["parameters"]) == ("fail", {"length": "9", "name": "sine"})
    assert plain["status"] == "pass" and "parameters" not in plain
    assert project.paste(failed["replay"]).results[0]["findings"] == failed["findings"]


def test_a_parameter_that_no_case_has_is_refused(project):
    project.write("sized.py", CASES)
    project.reporting("check", "sized.py", "--set", "lenght=9").assert_refused("lenght", "length")
    project.reporting("check", "sized.py", "--set", "length").assert_refused("NAME=VALUE")
