"""Plots the speedups in a file from `league.py --json`: python chart.py league.json docs/league.svg"""

import json
import statistics
import sys
from pathlib import Path

import matplotlib.pyplot as plt

import league


def draw_chart(rows: list[league.Row], output_path: Path) -> None:
    times_by_case = league.collect_best_times(rows)
    sizes = sorted({n for n, _ in times_by_case})
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "league", "font.size": 9})
    figure, panels = plt.subplots(1, len(sizes), figsize=(9, 4), sharex=True, sharey=True, squeeze=False)
    for panel, n in zip(panels[0], sizes, strict=True):
        speedups = {
            name: league.compute_speedup(times_by_engine)
            for (size, name), times_by_engine in times_by_case.items()
            if size == n
        }
        bars = panel.barh(list(speedups), list(speedups.values()), color="#3b6ea5")
        panel.bar_label(bars, fmt="%.1f", padding=2)
        panel.axvline(1, color="#c0392b", linewidth=1)
        panel.set_title(f"{n:,} elements: {statistics.geometric_mean(speedups.values()):.1f}x")
        panel.spines[["top", "right"]].set_visible(False)
        panel.margins(x=0.12, y=0.01)
    panels[0][0].invert_yaxis()
    figure.supxlabel("the fastest peer's time over fusewise's; the red line is a draw", fontsize=9)
    figure.tight_layout()
    figure.savefig(output_path, metadata={"Date": None} if output_path.suffix == ".svg" else None)


if __name__ == "__main__":
    draw_chart(json.loads(Path(sys.argv[1]).read_text()), Path(sys.argv[2]))
