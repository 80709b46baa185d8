"""The result of `explain`."""

from . import _native


class Report:
    """The compiler's decisions for a formula and its arguments. Its `repr` is a summary with the reasons."""

    def __init__(self, report: _native.Report) -> None:
        self._report = report

    @property
    def kernels(self) -> int:
        """The number of loop nests that a call runs."""
        return self._report.kernels()

    @property
    def temporary_bytes(self) -> int:
        """The peak memory of a call, beyond its inputs and results."""
        return self._report.temporary_bytes()

    @property
    def rewrites(self) -> dict[str, int]:
        """The rewrite count of each pass, in pipeline order."""
        return dict(self._report.rewrites())

    def ir(self, after: str = "") -> str:
        """The IR after the named pass. "frontend" is the initial graph, and "" is the final program."""
        return self._report.ir(after)

    def llvm(self) -> str:
        """The LLVM IR of each kernel."""
        return self._report.llvm()

    def assembly(self) -> str:
        """The machine code of each kernel."""
        return self._report.assembly()

    def dot(self) -> str:
        """A Graphviz drawing of the fused groups."""
        return self._report.dot()

    def __repr__(self) -> str:
        return self._report.text()

    def _repr_html_(self) -> str | None:
        """A notebook shows the text with the drawing or, without Graphviz, falls back to the text."""
        import html

        svg = self._repr_svg_()
        return svg and f"<pre>{html.escape(repr(self))}</pre>{svg[svg.index('<svg') :]}"

    def _repr_svg_(self) -> str | None:
        import shutil
        import subprocess

        if not shutil.which("dot"):
            return None
        return subprocess.check_output(["dot", "-Tsvg"], input=self.dot(), encoding="utf-8")
