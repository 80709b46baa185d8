"""The result of `explain` for a `jit` function."""

import collections
import textwrap

from ._observer import Part, format_location
from ._report import Report


class FunctionReport(Report):
    """The kernels of a call and the operations that ran in NumPy, with their source lines and their times.

    `parts` lists them in the order in which they first ran. The methods of `Report` cover all kernels.
    """

    def __init__(self, name: str, parts: list[Part], seconds: float) -> None:
        self.parts = parts
        self._name = name
        self._seconds = max(seconds, sum(part.seconds for part in parts))
        self._reports = [part.report for part in parts if part.report is not None]

    @property
    def fallbacks(self) -> list[Part]:
        """The parts that ran in NumPy."""
        return [part for part in self.parts if part.report is None]

    @property
    def kernels(self) -> int:
        return sum(report.kernels for report in self._reports)

    @property
    def temporary_bytes(self) -> int:
        return max((report.temporary_bytes for report in self._reports), default=0)

    @property
    def rewrites(self) -> dict[str, int]:
        counts: collections.Counter[str] = collections.Counter()
        for report in self._reports:
            counts.update(report.rewrites)
        return dict(counts)

    def get_time_share(self, part: Part) -> float:
        """The fraction of the call's time that `part` took."""
        return part.seconds / self._seconds if self._seconds else 1.0

    def ir(self, after: str = "") -> str:
        return "\n".join(report.ir(after) for report in self._reports)

    def llvm(self) -> str:
        return "\n".join(report.llvm() for report in self._reports)

    def assembly(self) -> str:
        return "\n".join(report.assembly() for report in self._reports)

    def dot(self) -> str:
        return "\n".join(report.dot() for report in self._reports) or "digraph {}"

    def __repr__(self) -> str:
        lines = [f"{self._name}: {self.kernels} compiled, {len(self.fallbacks)} in NumPy"]
        for part in self.parts:
            title = "kernel" if part.report else f"NumPy: {part.name}, because {part.reason}"
            runs = f" ({part.run_count} runs)" if part.run_count > 1 else ""
            lines.append(f"{self.get_time_share(part):4.0%}  {title}{runs}")
            lines += [f"        {format_location(location)}" for location in part.locations]
            if part.report:
                lines.append(textwrap.indent(repr(part.report).rstrip(), " " * 8))
        if self._seconds:
            lines.append(f"{1 - sum(map(self.get_time_share, self.parts)):4.0%}  Python, and recording")
        return "\n".join(lines)
