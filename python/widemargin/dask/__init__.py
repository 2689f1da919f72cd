"""Exact training, and lazy prediction, on Dask arrays. Needs `pip install "widemargin[dask]"`."""

from widemargin.dask.estimators import fit, predict

__all__ = ["fit", "predict"]
