"""The results of a check made from Python."""

import html
from collections import Counter
from collections.abc import Iterator, Sequence

from gradgate import _core
from gradgate._core import Result


class Report:
    """One result for each engine and contract. Prints failures first, and is true if it is `ok`."""

    def __init__(self, results: Sequence[Result], *, strict: bool, flush: bool, explain: bool) -> None:
        self.results = list(results)
        self._strict, self._flush, self._explain = strict, flush, explain

    @property
    def failures(self) -> list[Result]:
        """The results whose status is "fail" or "error"."""
        return [result for result in self.results if result.status in ("fail", "error")]

    @property
    def summary(self) -> Counter[str]:
        """How many results have each status."""
        return Counter(result.status for result in self.results)

    @property
    def ok(self) -> bool:
        """Something was verified, and nothing failed or was inconclusive: the command would exit with 0."""
        return _core.is_green(self.results)

    def to_json(self) -> str:
        """The same report as `gradgate check --json` writes."""
        return _core.to_json(self.results, self.results[0].seed, self._strict, self._flush)

    def __getitem__(self, contract: str) -> Result:
        """The result of one contract; of several engines, the first."""
        for result in self.results:
            if result.contract == contract:
                return result
        ran = ", ".join(dict.fromkeys(result.contract for result in self.results))
        raise KeyError(f"the contract {contract!r} did not run; choose from {ran}")

    def __iter__(self) -> Iterator[Result]:
        return iter(self.results)

    def __bool__(self) -> bool:
        return self.ok

    def _repr_html_(self) -> str:
        """For notebooks. The frame keeps the page's style and script apart from the notebook's own."""
        page = _core.to_html(self.results, self.results[0].seed, self._strict, self._flush)
        return (
            f'<iframe title="gradgate report" sandbox="allow-scripts" srcdoc="{html.escape(page)}" '
            'style="width: 100%; height: 32em; border: 0; resize: vertical"></iframe>'
        )

    def __repr__(self) -> str:
        return _core.format_results(self.results, self._explain).strip("\n")
