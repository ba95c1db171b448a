"""Runs the README's example that downloads a model."""

from tests.peers.native.tutorial import README, follow


def test_the_readme_takes_a_real_model_through_a_pass(tmp_path):
    follow("Take a real model through a pass", tmp_path, README)
