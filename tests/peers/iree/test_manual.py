"""Runs the page of the manual that needs IREE."""

from tests import test_docs

run = test_docs.run


def test_the_page_on_mlir(run, tmp_path):
    (page,) = (page for page in test_docs.PAGES if test_docs.peer_of(page) == "iree")
    test_docs.test_python_blocks(page, run, tmp_path)
    test_docs.test_console_blocks(page, run)
