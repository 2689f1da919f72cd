"""What the pictures share."""

from collections.abc import Sequence

import matplotlib.pyplot as plt
from matplotlib.axes import Axes
from matplotlib.text import Text


def axes_or_new(ax: Axes | None) -> Axes:
    return plt.subplots(layout="constrained")[1] if ax is None else ax


def keep_plain(texts: Sequence[Text]) -> None:
    """Users' names may hold dollar signs and backslashes, which must not be read as TeX."""
    for text in texts:
        text.set(parse_math=False, usetex=False)
