"""A bar chart of speed-ups, as SVG."""

from html import escape

ROW, LABELS, UNIT, MARGIN = 24, 130, 220, 34
TITLE = "Speed-up over the faster of ONNX Runtime and OpenVINO"


def bar_chart(speed_ups: dict[str, float]) -> str:
    width = LABELS + round(UNIT * max(1.5, *speed_ups.values())) + 50
    height = 2 * MARGIN + ROW * len(speed_ups)
    parts = ['<rect width="100%" height="100%" fill="white"/>', f'<text x="8" y="20">{TITLE}</text>']
    for row, (name, speed_up) in enumerate(speed_ups.items()):
        top, length = MARGIN + ROW * row, round(UNIT * speed_up)
        parts += [
            f'<text x="{LABELS - 8}" y="{top + 14}" text-anchor="end">{escape(name)}</text>',
            f'<rect x="{LABELS}" y="{top}" width="{length}" height="{ROW - 6}" fill="#3b6ea5"/>',
            f'<text x="{LABELS + length + 6}" y="{top + 14}">{speed_up:.2f}</text>',
        ]
    parts += [
        f'<path d="M{LABELS + UNIT} {MARGIN - 4}V{height - MARGIN}" stroke="black" stroke-dasharray="3"/>',
        f'<text x="{LABELS + UNIT}" y="{height - MARGIN + 16}" text-anchor="middle">as fast</text>',
    ]
    frame = f'xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}"'
    return "\n".join([f'<svg {frame} font-family="sans-serif" font-size="13">', *parts, "</svg>\n"])
