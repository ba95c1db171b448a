"""The tutorial on NumPy and on PyTorch. tests/peers/mindspore follows its last section."""

import site
import subprocess
import sys
import venv

from tests.peers.native.tutorial import DOCS, README, blocks, follow

EXAMPLE = DOCS / "examples/native"


def test_the_page_shows_the_example_files():
    files = (EXAMPLE / "ops.py").read_text() + (EXAMPLE / "kernels.cc").read_text()
    shown = [*blocks("The definitions"), blocks("The kernels")[0]]
    assert len(shown) == 4 and all(text in files for _, text in shown)


def test_the_check_passes_until_the_slots_go_untested(command, tmp_path):
    assert "2 of 2 operators passed" in follow("The kernels", tmp_path)
    kernels = tmp_path / "docs/examples/native/kernels.cc"
    kernels.write_text(kernels.read_text().replace('refuse("a slot lies past', '(void)("'))
    options = ["--kernels", kernels, "--only", "write_kv", "--calls", "50"]
    output = command("check", EXAMPLE / "ops.py", *options, status=1)
    assert "write_kv: the kernel writes" in output and "past the end of 'key_cache'" in output


def test_numpy(tmp_path):
    follow("NumPy", tmp_path)


def test_the_readme_ships_a_torch_operator(tmp_path):
    follow("Ship a PyTorch operator", tmp_path, README)
    assert list(tmp_path.glob("dist/llm_torch-*.whl"))


def test_torch_and_its_wheel_installed_elsewhere(tmp_path):
    printed = follow("PyTorch", tmp_path)
    uses = [line for line in printed.splitlines() if '= "llm.rope"' in line]
    assert len(uses) == 2, printed

    (wheel,) = tmp_path.glob("dist/llm_torch-*-cp3*-linux_*.whl")
    venv.create(elsewhere := tmp_path / "elsewhere", with_pip=False)
    python = elsewhere / "bin/python"
    install = [sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", wheel]
    subprocess.run(install, check=True)
    (packages,) = elsewhere.glob("lib/*/site-packages")
    assert (packages / "llm_torch/py.typed").exists()
    # It borrows PyTorch and opdialect.
    (packages / "borrowed.pth").write_text(
        f"import site; site.addsitedir({site.getsitepackages()[0]!r})"
    )
    script = (
        "import sys, torch, llm_torch\n"
        "assert llm_torch.__file__.startswith(sys.prefix) and 'xdsl' not in sys.modules\n"
        "x = torch.ones(1, 1, 2)\n"
        "assert torch.equal(torch.ops.llm.rope(x, torch.tensor([0])), x)"
    )
    subprocess.run([python, "-c", script], cwd=elsewhere, check=True)
