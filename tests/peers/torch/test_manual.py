"""Runs the pages of the manual that need PyTorch."""

import pytest

from tests import test_docs

run = test_docs.run


@pytest.mark.parametrize("page", test_docs.pages_with("python", peer="torch"))
def test_python_blocks(page, run, tmp_path):
    test_docs.test_python_blocks(page, run, tmp_path)


@pytest.mark.parametrize("page", test_docs.pages_with("console", peer="torch"))
def test_console_blocks(page, run):
    test_docs.test_console_blocks(page, run)
