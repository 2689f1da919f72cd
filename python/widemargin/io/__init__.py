"""Reading and writing files."""

from widemargin.io.data import load_data, save_data
from widemargin.io.errors import FormatError

__all__ = ["FormatError", "load_data", "save_data"]
