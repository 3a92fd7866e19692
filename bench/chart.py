"""Draws the programs' CPU time as an SVG."""

from __future__ import annotations

from html import escape

LINE, LEFT, LONGEST = 22, 230, 420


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
    size = f'width="{LEFT + LONGEST + 50}" height="{y + LINE}"'
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    )
    return "\n".join([head, f'<rect {size} fill="white"/>', *shapes, "</svg>\n"])
