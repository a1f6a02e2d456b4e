"""Draws the throughput workloads as an SVG bar chart of speed relative to PySpark."""

from html import escape
from math import ceil

from harness.report import caption, speedup, times

_WIDTH, _LEFT, _RIGHT, _TOP, _ROW = 780, 160, 70, 76, 24
_BAR, _INK, _FAINT = "#d9531e", "#1f2328", "#d8dee4"
_PEERS = {"duckdb": ("DuckDB", "#0969da"), "plain": ("Plain Python, if it spread perfectly over the cores", _INK)}


def svg(report):
    rows = [
        (name, ratio, {peer: speedup(report, workload, "pyspark", peer) for peer in _PEERS})
        for name, workload in report["workloads"].items()
        if workload["suite"] != "latency" and (ratio := speedup(report, workload, "pyspark"))
    ]
    if not rows:
        raise ValueError("A chart needs a throughput workload that ran on both Emberline and PySpark.")
    largest = max(max(ratio, 1, *filter(None, peers.values())) for _, ratio, peers in rows)
    step = next((step for step in (1, 2, 5, 10, 20, 50) if largest / step <= 10), ceil(largest / 10))
    unit = (_WIDTH - _LEFT - _RIGHT) / (ceil(largest / step) * step)
    bottom = _TOP + _ROW * len(rows)
    parts = [
        '<rect width="100%" height="100%" fill="white"/>',
        _text(16, 26, "Speed relative to PySpark (longer is faster)", 'font-size="16" font-weight="600"'),
        f'<rect x="{_LEFT}" y="44" width="12" height="12" fill="{_BAR}"/>',
        _text(_LEFT + 18, 55, "Emberline"),
        *(_text(16, bottom + 40 + 14 * row, line, 'font-size="10"') for row, line in enumerate(caption(report))),
    ]
    for index, peer in enumerate(peer for peer in _PEERS if any(peers[peer] for *_, peers in rows)):
        x = _LEFT + 110 + 90 * index
        parts += [_diamond(x, 50, peer), _text(x + 12, 55, _PEERS[peer][0])]
    for tick in range(0, ceil(largest) + step, step):
        x = _LEFT + tick * unit
        parts.append(f'<path d="M{x:.1f} {_TOP - 4}V{bottom}" stroke="{_FAINT}"/>')
        parts.append(_text(x, bottom + 16, f"{tick}\N{MULTIPLICATION SIGN}", 'text-anchor="middle"'))
    for index, (name, ratio, peers) in enumerate(rows):
        y = _TOP + _ROW * index
        parts.append(_text(_LEFT - 8, y + 14, name, 'text-anchor="end"'))
        parts.append(f'<rect x="{_LEFT}" y="{y + 2}" width="{ratio * unit:.1f}" height="16" fill="{_BAR}"/>')
        parts.append(_text(_WIDTH - 16, y + 14, times(ratio), 'text-anchor="end" font-weight="600"'))
        parts += [_diamond(_LEFT + speed * unit, y + 10, peer) for peer, speed in peers.items() if speed]
    size = f'width="{_WIDTH}" height="{bottom + 66}" viewBox="0 0 {_WIDTH} {bottom + 66}"'
    style = f'font-family="system-ui, sans-serif" font-size="13" fill="{_INK}"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {size} {style}>', *parts, "</svg>\n"])


def _text(x, y, text, attributes=""):
    return f'<text x="{x:.1f}" y="{y}" {attributes}>{escape(text)}</text>'


def _diamond(x, y, peer):
    return f'<path d="M{x:.1f} {y - 6}l6 6-6 6-6-6z" fill="{_PEERS[peer][1]}" stroke="white"/>'
