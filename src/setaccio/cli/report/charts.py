"""Plots as inline SVG and HTML, so that the report needs no library, script or network.

Every function escapes the text that it is given.
"""

from collections.abc import Iterable, Mapping, Sequence
from html import escape
from math import ceil, floor, log10
from typing import Any

import numpy as np

COLOURS = "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555"  # Okabe-Ito
_WIDTH, _HEIGHT = 460, 290
_LEFT, _RIGHT, _TOP, _BOTTOM = 58, 26, 10, 44
_MOST_POINTS = 400


def text(value: Any) -> str:
    """A value from the data, as HTML that shows it and does nothing else."""
    return escape("".join(c if c.isprintable() else " " for c in str(value)))


def table(header: Sequence[Any], rows: Iterable[Sequence[Any]], words: int = 1) -> str:
    """A table whose first `words` columns hold words, and the rest numbers."""

    def line(tag: str, cells: Sequence[Any]) -> str:
        opening = [f"<{tag}>"] * words + [f'<{tag} class="number">'] * (len(cells) - words)
        pairs = zip(opening, cells, strict=False)
        return "<tr>" + "".join(f"{start}{text(cell)}</{tag}>" for start, cell in pairs) + "</tr>"

    body = "".join(line("td", row) for row in rows)
    return f'<div class="scroll"><table>{line("th", header)}{body}</table></div>'


def heatmap(names: Sequence[Any], counts: np.ndarray) -> str:
    """A confusion matrix, each cell shaded by its share of its row."""
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    heads = names = list(map(text, names))
    if sum(map(len, names)) > 40:  # too wide for headings
        heads = [str(place) for place in range(1, len(names) + 1)]
        names = [f"{name} <small>{head}</small>" for name, head in zip(names, heads, strict=True)]
    lines = [f"<tr><th>true ↓ predicted →</th>{''.join(f'<th>{head}</th>' for head in heads)}</tr>"]
    for row, name in enumerate(names):
        cells = []
        for column, (count, share) in enumerate(zip(counts[row], shares[row], strict=True)):
            hue = "0,114,178" if row == column else "213,94,0"
            style = f"background:rgba({hue},{0.6 * share**0.5:.2f})"
            cells.append(f'<td style="{style}">{count or "·"}</td>')
        lines.append(f"<tr><th>{name}</th>{''.join(cells)}</tr>")
    return f'<div class="scroll"><table class="heatmap">{"".join(lines)}</table></div>'


def bars(values: Sequence[tuple[Any, float]]) -> str:
    """A horizontal bar for each name."""
    longest = max((abs(value) for _, value in values), default=0) or 1
    lines = [
        f'<tr><td>{text(name)}</td><td class="bar">'
        f'<div style="width:{100 * abs(value) / longest:.1f}%"></div></td>'
        f'<td class="number">{value:.3g}</td></tr>'
        for name, value in values
    ]
    return f'<table class="bars">{"".join(lines)}</table>'


def lines(series: Mapping[str, Any], x_title: str, y_title: str, shares: bool = False) -> str:
    """A curve through each named pair of x and y. With `shares`, both axes run from 0 to 1."""
    x_ticks, y_ticks = (
        _ticks(np.array([0, 1]) if shares else np.concatenate(axis))
        for axis in zip(*series.values(), strict=True)
    )
    right, floor_line = _WIDTH - _RIGHT, _HEIGHT - _BOTTOM

    def across(x: Any) -> Any:
        return np.interp(x, x_ticks[[0, -1]], [_LEFT, right])

    def up(y: Any) -> Any:
        return np.interp(y, y_ticks[[0, -1]], [floor_line, _TOP])

    parts = [
        _label((_LEFT + right) / 2, _HEIGHT - 6, x_title),
        f'<g transform="rotate(-90)">{_label(-(_TOP + floor_line) / 2, 12, y_title)}</g>',
    ]
    parts += [_label(across(tick), floor_line + 17, f"{tick:,.7g}") for tick in x_ticks]
    for tick in y_ticks:
        parts.append(f'<path class="grid" d="M{_LEFT} {up(tick):.1f}H{right}"/>')
        parts.append(_label(_LEFT - 6, up(tick) + 4, f"{tick:,.7g}", "end"))
    legend = []
    for place, (name, (x, y)) in enumerate(series.items()):
        colour = COLOURS[place % len(COLOURS)]
        kept = np.linspace(0, len(x) - 1, min(len(x), _MOST_POINTS)).round().astype(int)
        points = [f"{a:.1f},{b:.1f}" for a, b in zip(across(x[kept]), up(y[kept]), strict=True)]
        parts.append(f'<polyline stroke="{colour}" points="{points[0]} {" ".join(points)}"/>')
        legend.append(f'<span><i style="background:{colour}"></i>{text(name)}</span>')
    return (
        f'<svg viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" '
        f'aria-label="{text(y_title)} against {text(x_title)}">{"".join(parts)}</svg>'
        f'<div class="legend">{"".join(legend)}</div>'
    )


def _label(x: float, y: float, words: str, anchor: str = "middle") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{text(words)}</text>'


def _ticks(values: np.ndarray) -> np.ndarray:
    """About five round numbers that span `values`."""
    low, high = float(values.min()), float(values.max())
    if high - low < 1e-9:
        low, high = (0.0, high) if high > 0 else (low, low + 1)
    unit = 10.0 ** floor(log10((high - low) / 6))
    step = next(unit * size for size in (1, 2, 5, 10) if (high - low) / (unit * size) <= 6)
    return step * np.arange(floor(low / step + 1e-9), ceil(high / step - 1e-9) + 1)
