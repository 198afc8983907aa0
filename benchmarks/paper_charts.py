"""Small line charts, side by side in one SVG."""

from html import escape

COLOURS = ["#000000", "#0072b2", "#56b4e9", "#009e73", "#d55e00", "#e69f00", "#cc79a7", "#888888"]
COLUMNS, WIDTH, HEIGHT = 3, 280, 220  # of a panel
LEFT, RIGHT, TOP, BOTTOM = 48, 265, 28, 185  # its plotted area
LEGEND = 30


def chart(across, up, panels):
    """`panels` maps titles to lines, and each line maps x to y. All panels have the same lines."""
    width, height = COLUMNS * WIDTH, LEGEND + HEIGHT * -(-len(panels) // COLUMNS)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}"'
        ' font-family="sans-serif" font-size="11">',
        f'<rect width="{width}" height="{height}" fill="white"/>',
    ]
    for number, (name, colour) in enumerate(zip(next(iter(panels.values())), COLOURS, strict=False)):
        x = LEFT + 98 * number
        parts += [_line([(x, 14), (x + 18, 14)], colour, 3), _text(x + 23, 18, name, "start")]
    for number, (title, lines) in enumerate(panels.items()):
        row, column = divmod(number, COLUMNS)
        parts.append(f'<g transform="translate({column * WIDTH} {LEGEND + row * HEIGHT})">')
        parts += [*_panel(f"{up}: {title}", across, lines), "</g>"]
    return "\n".join([*parts, "</svg>\n"])


def _panel(title, across, lines):
    right = max(max(line) for line in lines.values())
    top = max(max(line.values()) for line in lines.values()) or 1

    def place(x, y):
        return LEFT + (RIGHT - LEFT) * x / right, BOTTOM - (BOTTOM - TOP) * y / top

    yield _text((LEFT + RIGHT) / 2, TOP - 12, title)
    yield _text((LEFT + RIGHT) / 2, BOTTOM + 28, across)
    for share in (0, 1 / 3, 2 / 3, 1):
        x, y = place(share * right, share * top)
        yield _line([(LEFT, y), (RIGHT, y)], "#dddddd", 1)
        yield _text(LEFT - 4, y + 4, f"{share * top:.2g}", "end")
        yield _text(x, BOTTOM + 14, f"{share * right:.3g}")
    for line, colour in zip(lines.values(), COLOURS, strict=False):
        yield _line([place(*point) for point in line.items()], colour, 1.8)


def _line(points, colour, width):
    path = " ".join(f"{x:.0f},{y:.1f}" for x, y in points)
    return f'<polyline points="{path}" fill="none" stroke="{colour}" stroke-width="{width}"/>'


def _text(x, y, text, anchor="middle"):
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{escape(text)}</text>'
