"""Draws the benchmarks' charts as SVG."""

from __future__ import annotations

import math
from html import escape

LINE, LEFT, LONGEST = 22, 230, 420
COLOURS = ("#0b6fa4", "#c4560b")


def svg(width: int, height: int, shapes: list[str]) -> str:
    size = f'width="{width}" height="{height}"'
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    )
    return "\n".join([head, f'<rect {size} fill="white"/>', *shapes, "</svg>\n"])


def bar_chart(title: str, groups: dict[str, dict[str, float]]) -> str:
    """The first bar of each group stands out."""
    most = max(value for bars in groups.values() for value in bars.values())
    y = LINE + 2
    shapes = [f'<text x="12" y="{y}" font-weight="bold">{escape(title)}</text>']
    for group, bars in groups.items():
        y += LINE // 2
        shapes.append(f'<text x="12" y="{y + LINE}" font-weight="bold">{escape(group)}</text>')
        for position, (name, value) in enumerate(bars.items()):
            y += LINE
            width, colour = round(LONGEST * value / most), "#a9b4c0" if position else "#0b6fa4"
            shapes += [
                f'<text x="{LEFT - 8}" y="{y}" text-anchor="end">{escape(name)}</text>',
                f'<rect x="{LEFT}" y="{y - 13}" width="{width}" height="16" fill="{colour}"/>',
                f'<text x="{LEFT + width + 6}" y="{y}">{value:.1f}</text>',
            ]
    return svg(LEFT + LONGEST + 50, y + LINE, shapes)


def line_chart(title: str, curves: dict[str, dict[int, float]]) -> str:
    """Counts are spaced evenly, and values lie between lines that are a hundredth apart."""
    left, right, top, bottom = 70, 520, 44, 244
    counts = sorted({count for curve in curves.values() for count in curve})
    values = [value for curve in curves.values() for value in curve.values()]
    low, high = math.floor(100 * min(values)) - 1, math.ceil(100 * max(values))
    xs = {n: left + (right - left) * i // (len(counts) - 1) for i, n in enumerate(counts)}

    def y_of(value: float) -> int:
        return round(bottom - (bottom - top) * (100 * value - low) / (high - low))

    shapes = [f'<text x="12" y="{LINE + 2}" font-weight="bold">{escape(title)}</text>']
    for level in (hundredths / 100 for hundredths in range(low, high + 1)):
        shapes += [
            f'<path d="M{left} {y_of(level)}H{right}" stroke="#dde2e7"/>',
            f'<text x="{left - 14}" y="{y_of(level) + 4}" text-anchor="end">{level:.2f}</text>',
        ]
    for count, x in xs.items():
        shapes.append(f'<text x="{x}" y="{bottom + LINE}" text-anchor="middle">{count}</text>')
    for position, (name, curve) in enumerate(curves.items()):
        colour = COLOURS[position % len(COLOURS)]
        points = [(xs[count], y_of(value)) for count, value in curve.items()]
        path = " ".join(f"{x},{y}" for x, y in points)
        shapes += [
            f'<polyline points="{path}" fill="none" stroke="{colour}" stroke-width="2"/>',
            *(f'<circle cx="{x}" cy="{y}" r="4" fill="{colour}"/>' for x, y in points),
            f'<text x="{right + 16}" y="{top + LINE * (position + 1)}" fill="{colour}">'
            f"{escape(name)}</text>",
        ]
    return svg(right + 100, bottom + 2 * LINE, shapes)
