"""A damaged file is refused with a message, or goes through all stages."""

from tests.fuzzing import onnx_damage, pt2_damage, text_damage
from tests.fuzzing.fuzzer import fuzz


def test_pt2_files(tmp_path):
    assert fuzz(pt2_damage.damaged_records, pt2_damage.samples(), tmp_path, 20)


def test_the_zip_of_pt2_files(tmp_path):
    fuzz(pt2_damage.damaged_zip, pt2_damage.samples(), tmp_path, 15)


def test_onnx_models(tmp_path):
    assert fuzz(onnx_damage.damaged_messages, onnx_damage.samples(), tmp_path, 10)


def test_the_encoding_of_onnx_models(tmp_path):
    fuzz(onnx_damage.damaged_encoding, onnx_damage.samples(), tmp_path, 30)


def test_sizes_and_bounds(tmp_path):
    assert fuzz(text_damage.drawn_sizes, [text_damage.SIZED], tmp_path, 12)


def test_resources(tmp_path):
    assert fuzz(text_damage.damaged_resources, text_damage.weighted_samples(), tmp_path, 15)


def test_files_of_weights(tmp_path):
    assert fuzz(text_damage.damaged_weights, text_damage.weighted_samples(), tmp_path, 15)
