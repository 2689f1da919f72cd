"""Every command runs in a folder of its own."""

import pytest

pytest.register_assert_rewrite("cli.programs")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path
