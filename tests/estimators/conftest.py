import pytest
from sklearn.datasets import load_iris, make_classification


@pytest.fixture
def iris():
    return load_iris(return_X_y=True)


@pytest.fixture
def noisy():
    """Two overlapping classes."""
    return make_classification(120, 5, flip_y=0.1, random_state=0)
