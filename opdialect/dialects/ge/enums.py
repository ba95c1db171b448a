"""The strings that GE wants for MindSpore's enums, and the layout of an operator's tensors."""

import re
from collections.abc import Mapping
from typing import Any

from opdialect.dialects.ge.settings import refusal
from opdialect.model.errors import OperatorError, suggest

DEFAULT_FORMAT = "DefaultFormat"


def _numbered(words: str, first: int = 0) -> dict[int, str]:
    return dict(enumerate(words.split(), first))


ENUMS = {
    "pad_mode": _numbered("PAD SAME VALID"),
    "reduction": _numbered("sum mean none"),
    "round_mode": _numbered("round trunc floor ceil"),
    "scatter_reduce": _numbered("none add multiply update"),
    "iou_mode": _numbered("iou iof"),
    "coordinate_mode": _numbered("asymmetric align_corners half_pixel crop_and_resize"),
    "input_layout": _numbered("BSH BNSD SBH BSND TND TH NSD SH BNSD_BSND"),
    "activation": _numbered(
        """no_activation relu sigmoid relu6 elu leaky_relu abs relu1 softsign softplus tanh selu
        hswish hsigmoid thresholdrelu linear hard_tanh sign swish gelu glu unknown fastgelu silu
        geglu swiglu reglu"""
    ),
    "format": _numbered(
        f"""{DEFAULT_FORMAT} NCHW NHWC NHWC4 HWKC HWCK KCHW CKHW KHWC CHWK HW HW4 NC NC4 NC4HW4
        NCDHW NWC NCW NDHWC NC8HW8 FRACTAL_NZ ND NC1HWC0 FRACTAL_Z NC1C0HWPAD NHWC1C0 FSR_NCHW
        FRACTAL_DECONV C1HWNC0 FRACTAL_DECONV_TRANSPOSE FRACTAL_DECONV_SP_STRIDE_TRANS NC1HWC0_C04
        FRACTAL_Z_C04 CHWN FRACTAL_DECONV_SP_STRIDE8_TRANS HWCN NC1KHKWHWC0 BN_WEIGHT FILTER_HWCK
        LOOKUP_LOOKUPS LOOKUP_KEYS LOOKUP_VALUE LOOKUP_OUTPUT LOOKUP_HITS C1HWNCoC0 MD FRACTAL_ZZ
        DHWCN NDC1HWC0 FRACTAL_Z_3D CN DHWNC FRACTAL_Z_3D_TRANSPOSE FRACTAL_ZN_LSTM FRACTAL_Z_G
        ND_RNN_BIAS FRACTAL_ZN_RNN NYUV NYUV_A NCL""",
        first=-1,
    ),
}
"""Each enum's strings by MindSpore's number."""

_OPERATORS_BY_FORMAT = {
    "NCHW": """AvgPoolV2 BNInfer BNInferGrad BNTrainingReduce BNTrainingReduceGrad BNTrainingUpdate
        BNTrainingUpdateGrad Col2Im Conv2D Conv2DBackpropFilter Conv2DBackpropInput
        Conv2DTransposeV2 DeformableConv2d DepthwiseConv2D DepthwiseConv2dNative ExtractImagePatches
        FullConnection FusedBatchNorm GridSampler2D MaxPoolV3 PReLU Pooling ResizeBilinearV2
        ResizeNearestNeighborV2 Scale SpaceToDepth""",
    "NCDHW": "AvgPool3D AvgPool3DGrad MaxPool3D MaxPool3DGrad",
    "HWCN": "BasicLSTMCellWeightGrad",
    "ND": "Transpose",
    None: """Conv3D Conv3DBackpropFilter Conv3DBackpropInput Conv3DTranspose DeformableOffsetsGrad
        DepthToSpace ExtractVolumePatches""",
}
OPERATOR_FORMATS = {
    name: layout for layout, names in _OPERATORS_BY_FORMAT.items() for name in names.split()
}
"""The operators that have a layout of their own. None stands for one that they must be given."""

_ONE_LETTER_AN_AXIS = re.compile("[NCDHWKL]+")


def enum_string(table: Mapping[int, str], value: Any) -> str:
    """The table's spelling of a number, or of a string in any letter case."""
    if type(value) is int and value in table:
        return table[value]
    words = {word.lower(): word for word in table.values()}
    if not isinstance(value, str):
        raise refusal(f"a string, or a number from {min(table)} to {max(table)}", value)
    if value.lower() not in words:
        listed = f"; it takes {', '.join(words.values())}" if len(words) < 10 else ""
        raise OperatorError(f"GE has no '{value}' here{suggest(value, words.values()) or listed}")
    return words[value.lower()]


def io_format(names: tuple[str, ...], marked: Any = None, given: Any = None) -> str:
    """The layout of an operator that goes by `names`.

    `marked` is its `io_format` mark, and `given` the value of its `format` or `data_format`.
    """
    if marked is not None:
        return enum_string(ENUMS["format"], marked)
    name = next((name for name in names if name in OPERATOR_FORMATS), None)
    if given is not None and (name or str(given).upper() in ("NHWC", "NDHWC")):
        return enum_string(ENUMS["format"], given)
    if name is None:
        return DEFAULT_FORMAT
    if (layout := OPERATOR_FORMATS[name]) is None:
        raise OperatorError(f"{name} needs a layout: give it 'format' or 'io_format'")
    return layout


def tensor_layout(operator_format: str, rank: int | None) -> str:
    """The layout of one of an operator's tensors. A bias, say, cannot be NCHW."""
    layout = "NCHW" if operator_format == DEFAULT_FORMAT else operator_format
    if rank is None:
        return "ND" if operator_format == DEFAULT_FORMAT else layout
    return "ND" if _ONE_LETTER_AN_AXIS.fullmatch(layout) and len(layout) != rank else layout
