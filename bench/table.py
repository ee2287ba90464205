"""Markdown tables of figures."""
from collections.abc import Callable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Column:
    title: str
    format: str  # For str.format.
    mean: Callable[[list[float]], float] | None = None


Row = tuple[str, Sequence[float | None]]  # None is a figure that could not be taken.


def means(columns: Sequence[Column], rows: Sequence[Row]) -> list[str]:
    """A column with a figure missing has no mean: it could not be compared with the others."""
    cells = []
    for index, column in enumerate(columns):
        figures = [figure for _, row in rows if (figure := row[index]) is not None]
        is_whole = len(figures) == len(rows)
        cells.append(column.format.format(column.mean(figures)) if column.mean and is_whole else "")
    return cells


def render(title: str, columns: Sequence[Column], rows: Sequence[Row], mean_title: str | None = None) -> str:
    lines = [["workload", *(column.title for column in columns)], ["---", *("---:" for _ in columns)]]
    for name, figures in rows:
        lines.append([name, *("failed" if figure is None else column.format.format(figure)
                              for column, figure in zip(columns, figures, strict=True))])
    if mean_title and len(rows) > 1:
        lines.append([f"**{mean_title}**", *(cell and f"**{cell}**" for cell in means(columns, rows))])
    return f"### {title}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)
