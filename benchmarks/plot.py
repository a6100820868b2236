"""Draws the allReduce times that the benchmarks `shared` and `tcp` save, as an SVG beside them."""

from __future__ import annotations

import argparse
import json
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter


def size_label(size: int) -> str:
    unit = (size.bit_length() - 1) // 10
    return f"{size / 1024**unit:g} {('B', 'KiB', 'MiB', 'GiB')[unit]}"


def draw(sizes: list[int], seconds: dict[str, list[float]]) -> Figure:
    figure = Figure(figsize=(7.6, 4.2), layout="constrained")
    axes = figure.subplots()
    for name, times in seconds.items():
        width = 3 if name.startswith("ours") else 1
        axes.loglog(sizes, times, label=name, linewidth=width, marker="o", markersize=width + 2)
    axes.set_title("allReduce of float32 between two processes (lower is better)")
    axes.set_xticks(sizes, [size_label(size) for size in sizes])
    axes.yaxis.set_major_formatter(EngFormatter(unit="s"))
    axes.minorticks_off()
    axes.grid(color="0.9")
    axes.legend()
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("numbers", type=Path, help="such as benchmarks/target/allreduce-tcp.json")
    numbers: Path = parser.parse_args().numbers
    measured = json.loads(numbers.read_bytes())
    plot = numbers.with_suffix(".svg")
    # Text stays text, and the same numbers give the same file.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "plot"}):
        draw(measured["bytes"], measured["seconds"]).savefig(plot, metadata={"Date": None})
    print(f"The plot is {plot.resolve()}")


if __name__ == "__main__":
    main()
