import pytest

CASES = [*(f"healthy - layer/{i}" for i in range(20)), "wrong - wrong", "segfault - crash", "noisy - noisy"]
SHARDS = ["1.json", "2.json", "3.json"]


def shard(project, index, *flags):
    return project.check("--shard", f"{index}/3", *flags, contracts="gradient,serialize", to=f"{index}.json")


@pytest.fixture
def shards(project):
    project.script(*CASES)
    return [shard(project, index) for index in (1, 2, 3)]


def test_three_shards_merge_to_exactly_the_whole_run(project, shards):
    assert all(part.results for part in shards)
    whole = project.check(contracts="gradient,serialize")
    merged = project.reporting("merge", "3.json", "1.json", "2.json")
    assert merged.timeless == whole.timeless
    assert merged.code == whole.code == 1
    assert whole.out.endswith(merged.out)


def test_adding_cases_moves_no_other(project, shards):
    project.script(*(f"healthy - added/{i}" for i in range(7)), *CASES)
    for index, before in enumerate(shards, 1):
        assert [name for name in shard(project, index).cases if "added" not in name] == before.cases


def test_list_shows_a_shard(project, shards):
    assert project.run("list", project.plugin, "--shard", "2/3").out.splitlines() == shards[1].cases


def test_shards_may_run_on_different_devices_and_all_are_recorded(project, shards):
    shard(project, 2, "--device", "slide rule")
    engines = project.reporting("merge", *SHARDS).report["engines"]
    assert [engine["device"] for engine in engines] == ["abacus", "slide rule"]


def test_an_empty_shard_exits_0_and_merges(project):
    assert [shard(project, index).code for index in (1, 2, 3)] == [0, 0, 0]
    assert project.reporting("merge", *SHARDS).cases == ["one"]


@pytest.mark.usefixtures("shards")
class TestMergeRefuses:
    def test_a_missing_shard(self, project):
        project.reporting("merge", "1.json", "3.json").assert_refused("missing 1 shard", "2/3")

    def test_a_repeated_shard(self, project):
        project.reporting("merge", *SHARDS, "2.json").assert_refused("shard 2/3 is repeated", "'2.json'")

    @pytest.mark.parametrize(
        ("flags", "cause"),
        [
            (["--seed", "1"], "--seed"),
            (["--strict"], "--strict"),
            (["--seeds", "2"], "--seeds"),
            (["--no-flush"], "--no-flush"),
            (["--resolution", "0.01"], "--resolution 0.01"),
            (["--contract", "tape"], "the plan"),
            (["--engine", "twin"], "the plan"),
            (["--filter", "layer/*"], "the plan"),
            (["--shard", "2/4"], "the number of shards"),
        ],
    )
    def test_a_shard_with_other_flags(self, project, flags, cause):
        shard(project, 2, *flags)
        project.reporting("merge", *SHARDS).assert_refused("mismatched", "'2.json'", cause)

    def test_a_shard_of_other_cases(self, project):
        project.script(*CASES[1:])
        shard(project, 2)
        project.reporting("merge", *SHARDS).assert_refused("mismatched", "the plan")

    @pytest.mark.parametrize(
        ("edit", "cause"),
        [
            (lambda report: report["results"].pop(), "that were planned"),
            (lambda report: report["results"][0].update(report["results"][1]), "is repeated"),
            (lambda report: report["versions"].update(scale="2.0"), "scale 2.0"),
        ],
    )
    def test_a_shard_that_was_altered(self, project, edit, cause):
        report = project.read_report("2.json")
        edit(report)
        project.write("2.json", report)
        project.reporting("merge", *SHARDS).assert_refused("'2.json'", cause)
