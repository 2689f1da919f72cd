"""Redraw the guide's pictures: python docs/draw_examples.py [FOLDER]."""

import runpy
import sys
from pathlib import Path
from unittest import mock

import matplotlib.pyplot as plt
from PIL import Image

DOCS = Path(__file__).parent
folder = Path(sys.argv[1]) if len(sys.argv) > 1 else DOCS / "images"

plt.switch_backend("agg")
for example in sorted((DOCS.parent / "examples").glob("*.py")):
    with mock.patch.object(plt, "show"):
        figure = runpy.run_path(str(example))["figure"]
    picture = folder / f"{example.stem}.png"
    figure.savefig(picture, dpi=90)
    plt.close(figure)
    Image.open(picture).convert("RGB").quantize(256).save(picture, optimize=True)
