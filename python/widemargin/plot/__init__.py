"""Pictures of decision boundaries and of cross-validation. Needs `widemargin[plot]`."""

from widemargin.plot.boundary import decision_boundary
from widemargin.plot.surface import cv_surface

__all__ = ["cv_surface", "decision_boundary"]
