"""Plots as data URLs. matplotlib is slow to import, so that waits until one is drawn."""

import base64
import io
import threading
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_DRAWING = threading.Lock()  # matplotlib's settings are global.


def by_day(series: Mapping[str, Mapping[int, float]], label: str) -> str:
    def draw(axes: "Axes") -> None:
        for name, values in series.items():
            axes.plot(list(values), list(values.values()), marker="o", label=name)
        axes.set(xlabel="day", ylabel=label)
        axes.locator_params(axis="x", integer=True)

    return _plot(draw)


def with_intervals(points: Mapping[str, Sequence[float]], x_label: str, y_label: str) -> str:
    """Each point is x, y, and the low and high end of y."""

    def draw(axes: "Axes") -> None:
        for name, (x, y, low, high) in points.items():
            axes.errorbar(x, y, [[max(y - low, 0)], [max(high - y, 0)]], marker="o", capsize=4, label=name)
        axes.set(xlabel=x_label, ylabel=y_label)
        axes.set_xlim(left=0)

    return _plot(draw)


def _plot(draw: Callable[["Axes"], None]) -> str:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    # Names come from users and models: "$" is not mathematics, and the browser has the fonts.
    settings = {"text.parse_math": False, "svg.fonttype": "none", "svg.hashsalt": "devteam"}
    with _DRAWING, rc_context(settings), warnings.catch_warnings(action="ignore", category=UserWarning):  # type: ignore[arg-type]
        figure = Figure(figsize=(7.5, 3.2), layout="constrained")
        axes = figure.subplots()
        draw(axes)
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
        figure.legend(loc="outside right upper", frameon=False)
        picture = io.BytesIO()
        figure.savefig(picture, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(picture.getvalue()).decode()
