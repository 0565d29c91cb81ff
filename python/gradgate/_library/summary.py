"""Words a judged report of a test suite for pytest's terminal, with one entry for each class."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from textwrap import indent
from typing import Any, NamedTuple

from gradgate._library.records import FAILED, GRAVEST_FIRST
from gradgate._library.text import printable
from gradgate._library.verdicts import RUN, Judgement, Run

Result = dict[str, Any]  # As in a JSON report.


class Failure(NamedTuple):
    """One reason why the run is not green, for pytest to report as it does a test."""

    test: str  # The id of one that shows it, if there is one.
    title: str
    text: str


@dataclass
class _Entry:
    """A class, or the gradient checks of one test function."""

    results: list[Result] = field(default_factory=list)
    blocking: list[tuple[Result, str]] = field(default_factory=list)  # With what the baseline says.


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def _warnings(result: Result) -> list[str]:
    return [finding["kind"] for finding in result["findings"] if finding["severity"] == "warning"]


def _gravity(result: Result) -> tuple[Any, ...]:
    """Among equals, the case with the shortest name, which has the smallest shapes."""
    return GRAVEST_FIRST.index(result["status"]), not _warnings(result), len(result["case"]), result["case"]


def _tally(results: list[Result]) -> str:
    counts = Counter(result["status"] for result in results)
    return ", ".join(f"{counts[status]} {status}" for status in GRAVEST_FIRST if counts[status])


class Summary:
    def __init__(self, run: Run, judgement: Judgement) -> None:
        self._run, self._code, self._report = run, judgement.code, judgement.report
        self._accepted = judgement.accepted
        self._records = run.gravest()
        self._results = {(r["case"], r["contract"]): r for r in self._report["results"] if r["case"] != RUN}
        self._entries: dict[str, _Entry] = defaultdict(_Entry)
        for result in self._results.values():
            self._entries[self._title(result)].results.append(result)
        for result, why in self._blocking():
            self._entries[self._title(result)].blocking.append((result, why))

    def _title(self, result: Result) -> str:
        record = self._records.get((result["case"], result["contract"]))
        if record:
            return record.cls or record.test.partition("[")[0]
        return str(result["case"]).partition("[")[0].partition("(")[0].partition("/gradcheck@")[0]

    def _changes(self) -> dict[str, list[Any]]:
        comparison = self._report.get("baseline") or {}
        lists = {name.replace("_", " "): each for name, each in comparison.items() if isinstance(each, list)}
        return {
            name: [each for each in changes if isinstance(each, dict) and each.get("case") != RUN]
            for name, changes in lists.items()
        }

    def _blocking(self) -> list[tuple[Result, str]]:
        """Only for the wording: the exit code is the command's."""
        if self._code == 0:
            return []
        if not self._report.get("baseline"):
            return [(r, "") for r in self._results.values() if r["status"] in (*FAILED, "inconclusive")]
        found = []
        for name, changes in self._changes().items():
            for change in changes:
                result = self._results.get((change["case"], change["contract"]))
                if change.get("blocks") or (name == "newly unverified" and self._code == 3):
                    before, detail = change.get("before") or "absent", change.get("detail")
                    why = f"{name}: it was {before} in the baseline" + (f"; {detail}" if detail else "")
                    found.append((result or change | {"status": "skipped", "findings": []}, why))
        return found

    def _story(self, result: Result) -> str:
        """As the command would print it, unless the verdict has changed since."""
        record = self._records.get((result["case"], result["contract"]))
        if record and record.text and record.result["status"] == result["status"]:
            return record.text.rstrip("\n")
        said = [result.get("reason", ""), *(finding["message"] for finding in result["findings"][:3])]
        lines = [line for text in dict.fromkeys(said) for line in text.splitlines()]
        return "\n  ".join(
            map(printable, [f"{result['status']}: {result['case']}: {result['contract']}", *lines])
        )

    def _failure(self, title: str, entry: _Entry) -> Failure:
        """Each contract is told once, in its gravest case."""
        ranked = sorted(entry.blocking, key=lambda each: _gravity(each[0]))
        contracts = list(dict.fromkeys(result["contract"] for result, _ in ranked))
        cases = len({result["case"] for result, _ in ranked})
        lines = [printable(f"{', '.join(contracts)} of {ranked[0][0]['case']}")]
        lines[0] += f" and {_count(cases - 1, 'more case')}" if cases > 1 else ""
        told: set[tuple[str, ...]] = set()
        for result, why in ranked:
            error = result["status"] == "error"  # It is often the same under every contract.
            story = (result["status"], result.get("reason", "")[:40] if error else result["contract"])
            if story in told or ("replay" not in result and told):
                continue
            told.add(story)
            lines += ["", self._story(result)] if "replay" in result else [""]
            lines += [printable(f"  {why}")] if why else []
            lines += [printable(f"  replay: {result['replay']}")] if result.get("replay") else []
        record = self._records.get((ranked[0][0]["case"], ranked[0][0]["contract"]))
        test = record.test if record else ""
        return Failure(test, printable(title.partition("::")[2] or title), "\n".join(lines))

    def failures(self) -> list[Failure]:
        found = [
            self._failure(title, entry) for title, entry in sorted(self._entries.items()) if entry.blocking
        ]
        if found or self._code == 0 or self._run.incomplete:
            return found
        cause = "no contract could be measured" if self._results else _NOTHING_CALLED
        return [
            Failure("", "verdict", f"nothing was verified: {cause}" if self._code == 3 else "the gate is red")
        ]

    def _entry(self, title: str, entry: _Entry) -> str:
        """A failure that turns the run red is told among pytest's own."""
        first = min(entry.results, key=_gravity)
        cases = _count(len({result["case"] for result in entry.results}), "case")
        line = printable(f"{first['status']:<13} {title}: {cases}, {_tally(entry.results)}")
        if first["status"] not in ("pass", "skipped"):
            line += printable(f"; {first['contract']} of {first['case']}")
        if not entry.blocking and (first["status"] != "pass" or _warnings(first)):
            line += "\n" + indent(self._story(first), "  ")
        return line

    def text(self, verbose: bool) -> str:
        entries = {title: entry for title, entry in self._entries.items() if entry.results}
        classes = {record.cls for record in self._run.records}
        quiet = {
            title
            for title, entry in entries.items()
            if title not in classes
            and all(r["status"] in ("pass", "skipped") and not _warnings(r) for r in entry.results)
        }
        lines = [self._entry(title, entries[title]) for title in sorted(entries.keys() - quiet)]
        if quiet:
            results = [result for title in quiet for result in entries[title].results]
            lines.append(self._entry(f"the gradient checks of {_count(len(quiet), 'test')}", _Entry(results)))
        results = list(self._results.values())
        lines.append(f"{_count(len(results), 'result')}: {_tally(results)}" if results else _NOTHING)
        if counts := [f"{name} {len(changes)}" for name, changes in self._changes().items() if changes]:
            lines.append(f"against the baseline: {', '.join(counts)}")
        return "\n".join(
            [*lines, *self._reach(verbose), *filter(None, [self._accepted, self._run.incomplete])]
        )

    def _reach(self, verbose: bool) -> list[str]:
        total, missed = len(self._run.classes), self._run.unreached()
        lines = [f"left out by --gradgate-skip: {', '.join(sorted(self._run.left_out))}"] * bool(
            self._run.left_out
        )
        if total:
            lines.append(f"Tests reached {total - len(missed)} of {total} module classes")
        if missed:
            lines[-1] += f"; {len(missed)} not reached" + (":" if verbose else " (-v lists them)")
            lines += [f"  {name}" for name in missed if verbose]
        return list(map(printable, lines))


_NOTHING_CALLED = "no test called a gradient check, or a module of --gradgate-package"
_NOTHING = f"Nothing was checked: {_NOTHING_CALLED}."
