"""Small random models of `transformers`, each with inputs of any batch and length."""

from collections.abc import Callable
from typing import NamedTuple

import torch
import transformers as hf


class Architecture(NamedTuple):
    make: Callable
    inputs: Callable
    """From a batch size and a length, by name."""


class FirstOutput(torch.nn.Module):
    def __init__(self, model, names):
        super().__init__()
        self.model, self.names = model, names

    def forward(self, *inputs):
        return self.model(**dict(zip(self.names, inputs, strict=True)))[0]


def exported(name):
    """The module, its program, and inputs of two sizes. What differs between those is dynamic."""
    torch.manual_seed(0)
    make, inputs = ARCHITECTURES[name]
    model = FirstOutput(make(), [*inputs(2, 7)]).eval()
    first, second = (tuple(inputs(*sizes).values()) for sizes in ((2, 7), (3, 10)))
    dynamic = tuple(
        {at: torch.export.Dim.DYNAMIC for at in range(one.ndim) if one.size(at) != other.size(at)}
        for one, other in zip(first, second, strict=True)
    )
    return model, torch.export.export(model, first, dynamic_shapes=[dynamic]), (first, second)


def tokens(batch, length):
    return torch.randint(3, 64, (batch, length))


def text(batch, length):
    return {"input_ids": tokens(batch, length)}


def padded_text(batch, length):
    lengths = length - torch.arange(batch)[:, None]
    return text(batch, length) | {"attention_mask": (torch.arange(length) < lengths).long()}


def translation(batch, length):
    return text(batch, length) | {"decoder_input_ids": tokens(batch, length + 2)}


def thumbnails(batch, length):
    return {"pixel_values": torch.randn(batch, 3, 32, 32)}


def images(batch, length):
    return {"pixel_values": torch.randn(batch, 3, 64 + length, 8 * length)}


def spectrograms(batch, length):
    return {"input_features": torch.randn(batch, 8, 32), "decoder_input_ids": tokens(batch, length)}


def waves(batch, length):
    return {"input_values": torch.randn(batch, 40 * length)}


def captions(batch, length):
    return text(batch, length) | thumbnails(batch, length)


LAYER = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 1}
LAYER |= {"num_attention_heads": 4}
WORDS = {"vocab_size": 64, "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
DECODER = WORDS | {"use_cache": False}
PATCHES = {"image_size": 32, "patch_size": 8}
GPT2 = {"n_embd": 32, "n_layer": 2, "n_head": 4, "n_positions": 64, **DECODER}
T5 = {"d_model": 32, "d_kv": 8, "d_ff": 48, "num_layers": 1, "num_heads": 4, **DECODER}
WHISPER = {
    **{f"{half}_layers": 1 for half in ("encoder", "decoder")},
    **{f"{half}_attention_heads": 4 for half in ("encoder", "decoder")},
    **{f"{half}_ffn_dim": 48 for half in ("encoder", "decoder")},
    **{"d_model": 32, "num_mel_bins": 8, "max_source_positions": 16, "decoder_start_token_id": 1},
    **DECODER,
}
WAV2VEC2 = {"conv_dim": (8, 8), "conv_stride": (4, 2), "conv_kernel": (8, 3), **LAYER}
WAV2VEC2 |= {"num_conv_pos_embeddings": 8, "num_conv_pos_embedding_groups": 2, "vocab_size": 32}
STAGES = {"hidden_sizes": [8, 8, 16, 16], "depths": [1, 1, 1, 1]}
SWIN = {"image_size": 32, "patch_size": 2, "embed_dim": 8, "window_size": 4}
SWIN |= {"depths": [2, 1], "num_heads": [2, 2]}


def of(model, config, inputs, **settings):
    return Architecture(lambda: getattr(hf, model)(getattr(hf, config)(**settings)), inputs)


ARCHITECTURES = {
    "gpt2": of("GPT2LMHeadModel", "GPT2Config", text, **GPT2),
    "gpt2_eager": of("GPT2LMHeadModel", "GPT2Config", text, attn_implementation="eager", **GPT2),
    "llama": of(
        "LlamaForCausalLM", "LlamaConfig", padded_text, num_key_value_heads=2, **LAYER, **DECODER
    ),
    "resnet50": of(
        "ResNetModel", "ResNetConfig", images, embedding_size=8, hidden_sizes=[16, 16, 32, 32]
    ),
    "vit": of("ViTForImageClassification", "ViTConfig", thumbnails, **PATCHES, **LAYER),
    "t5": of("T5ForConditionalGeneration", "T5Config", translation, **T5),
    "whisper": of("WhisperForConditionalGeneration", "WhisperConfig", spectrograms, **WHISPER),
    "roberta": of("RobertaModel", "RobertaConfig", padded_text, **LAYER, **WORDS),
    "bloom": of("BloomForCausalLM", "BloomConfig", padded_text, n_layer=1, **DECODER),
    "mamba": of(
        "MambaForCausalLM",
        "MambaConfig",
        lambda batch, length: text(batch, 4),
        hidden_size=16,
        num_hidden_layers=1,
        **DECODER,
    ),
    "convnext": of("ConvNextModel", "ConvNextConfig", thumbnails, **STAGES),
    "swin": of("SwinForImageClassification", "SwinConfig", thumbnails, **SWIN),
    "dinov2": of("Dinov2Model", "Dinov2Config", thumbnails, image_size=48, patch_size=8, **LAYER),
    "wav2vec2": of("Wav2Vec2ForCTC", "Wav2Vec2Config", waves, **WAV2VEC2),
    "clip": of(
        "CLIPModel",
        "CLIPConfig",
        captions,
        text_config=LAYER | WORDS,
        vision_config=LAYER | PATCHES,
    ),
}
