"""skl2onnx, whose release 1.20 imports two classes that scikit-learn 1.10 has removed.

It only lists them among those that it converts, so stand-ins will do while it loads.
"""

from unittest import mock

from sklearn import linear_model

__all__ = ["data_types", "skl2onnx"]

with mock.patch.multiple(
    linear_model,
    create=True,
    PassiveAggressiveClassifier=type("Removed", (), {}),
    PassiveAggressiveRegressor=type("Removed", (), {}),
):
    import skl2onnx
    from skl2onnx.common import data_types
