from tools.write_references import FOLDER, pages


def test_generated_references_are_current():
    stale = [name for name, text in pages().items() if (FOLDER / name).read_text("utf-8") != text]
    assert not stale, "run `python -m tools.write_references`"
