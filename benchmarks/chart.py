"""Recall against latency, as an SVG."""

import math

COLOURS = {"Foreword": "#0b6e4f", "mem0": "#a8481c"}


def draw(report):
    def x(milliseconds):
        return round(70 + 460 * math.log10(milliseconds) / 2, 1)

    def y(recall):
        return round(270 - 4 * (recall - 40), 1)

    parts = ['<rect width="560" height="320" fill="#fff"/>']
    for tick in (1, 3, 10, 30, 100):
        parts.append(f'<path d="M{x(tick)} 30V270" stroke="#e4e4e4"/>')
        parts.append(f'<text x="{x(tick)}" y="288" text-anchor="middle">{tick}</text>')
    for tick in range(40, 101, 10):
        parts.append(f'<path d="M70 {y(tick)}H530" stroke="#e4e4e4"/>')
        parts.append(f'<text x="62" y="{y(tick) + 4}" text-anchor="end">{tick}</text>')
    parts.append('<text x="300" y="310" text-anchor="middle">Median search in ms (log scale)</text>')
    parts.append('<text transform="translate(24 150) rotate(-90)" text-anchor="middle">R@10</text>')
    for data, systems in report.items():
        for system, figures in systems.items():
            left, top, colour = x(figures["search_ms"]), y(figures["recall_at_10"]), COLOURS[system]
            parts.append(f'<circle cx="{left}" cy="{top}" r="5" fill="{colour}"/>')
            place = f'x="{left - 9}" y="{top + 4}" text-anchor="end"'
            parts.append(f'<text {place} fill="{colour}">{system}, {data}</text>')
    opening = '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 560 320" style="font:13px sans-serif">'
    return "\n".join([opening, *parts, "</svg>\n"])
