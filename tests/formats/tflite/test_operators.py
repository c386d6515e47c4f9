"""Each builtin operator, for each kind of number that LiteRT has it for, through Sprat and into each runtime.

All operators of one kind of number stand side by side in one model, which keeps these tests quick.
"""

from collections import Counter

import numpy as np
import pytest
from helpers import oracles
from helpers.generated_c import run_c
from helpers.program import convert, run, sprat_json
from helpers.tflite_operators import CASES, NUMBERS, model_of

MOVES = """SELECT_V2 CAST RESHAPE SQUEEZE EXPAND_DIMS TRANSPOSE SLICE STRIDED_SLICE REVERSE_V2 CONCATENATION PAD PADV2
    MIRROR_PAD BROADCAST_TO TILE GATHER GATHER_ND DYNAMIC_UPDATE_SLICE SPACE_TO_BATCH_ND BATCH_TO_SPACE_ND"""
ORDERED = f"{MOVES} MAXIMUM MINIMUM REDUCE_MAX REDUCE_MIN TOPK_V2 SPLIT SPLIT_V PACK"
COMPARED = f"{ORDERED} EQUAL NOT_EQUAL LESS LESS_EQUAL GREATER GREATER_EQUAL ADD SUB MUL SUM MEAN"
BLOCKS = "DEPTH_TO_SPACE SPACE_TO_DEPTH"
LAYERS = f"""{COMPARED} GELU RELU RELU6 TANH LOGISTIC LEAKY_RELU SOFTMAX DIV PRELU QUANTIZE CONV_2D DEPTHWISE_CONV_2D
    TRANSPOSE_CONV FULLY_CONNECTED MAX_POOL_2D AVERAGE_POOL_2D RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR UNPACK"""
BYTES = f"{LAYERS} {BLOCKS} HARD_SWISH RELU_N1_TO_1 RELU_0_TO_1 LOG_SOFTMAX L2_NORMALIZATION ARG_MAX ARG_MIN"
SIGNED = "ABS SQRT RSQRT LOG EXP REDUCE_PROD BATCH_MATMUL"
BUILTINS = {
    "f32": f"""{BYTES} {SIGNED} NEG SIGN FLOOR CEIL ROUND SQUARE SIN COS ELU LOCAL_RESPONSE_NORMALIZATION FLOOR_DIV
        FLOOR_MOD POW ATAN2 SQUARED_DIFFERENCE CUMSUM L2_POOL_2D SCATTER_ND""",
    "q8": f"{BYTES} {SIGNED} DEQUANTIZE ELU SQUARED_DIFFERENCE",
    "qu8": f"{BYTES} DEQUANTIZE",
    # LiteRT's 16-bit EQUAL and NOT_EQUAL take near values for equal.
    "q16": f"{LAYERS} {SIGNED} DEQUANTIZE".replace(" EQUAL NOT_EQUAL", ""),
    "i32": f"""{COMPARED} {BLOCKS} ABS NEG SIGN DIV FLOOR_DIV FLOOR_MOD POW SQUARED_DIFFERENCE BITWISE_XOR RIGHT_SHIFT
        REDUCE_PROD ARG_MAX ARG_MIN CUMSUM SCATTER_ND UNPACK""",
    "i64": f"{COMPARED} {BLOCKS} NEG FLOOR_MOD REDUCE_PROD CUMSUM SCATTER_ND",
    "bool": f"{MOVES} LOGICAL_NOT LOGICAL_AND LOGICAL_OR EQUAL NOT_EQUAL REDUCE_ANY REDUCE_ALL",
    "i8": f"{ORDERED} {BLOCKS} NEG FLOOR_DIV FLOOR_MOD BITWISE_XOR RIGHT_SHIFT ARG_MAX",
    "u8": f"{ORDERED} {BLOCKS} BITWISE_XOR RIGHT_SHIFT ARG_MAX",
    "i16": f"{ORDERED} NEG FLOOR_DIV FLOOR_MOD BITWISE_XOR RIGHT_SHIFT",
}


def cases_of(number, without=""):
    """`without` names builtins or single cases, with _ for a space."""
    wanted, unwanted = BUILTINS[number].split(), without.split()
    return [
        name
        for name in CASES
        if name.split()[0] in wanted and name.split()[0] not in unwanted and name.replace(" ", "_") not in unwanted
    ]


class Bundle:
    def __init__(self, folder, number, names):
        self.folder, self.path = folder, folder / "source.tflite"
        # 16-bit functions are interpolated in tables, which differ by a few of their fine steps.
        self.step = {"q8": 1, "qu8": 1, "q16": 8}.get(number, 0)
        maker, self.labels = model_of(names, number, self.path)
        self.samples = maker.samples(3)

    def in_sprat(self):
        return run(self.path, self.folder, [{f"x{i}": x for i, x in enumerate(sample)} for sample in self.samples])

    def in_litert(self, path=None):
        return oracles.run_litert(path or self.path, self.samples)

    def in_tflite_micro(self, path=None):
        return oracles.run_tflite_micro(path or self.path, self.samples, len(self.labels))

    def expect(self, want, got, steps=0):
        """Quantized values may be that many steps apart."""
        wrong = {}
        for index, label in enumerate(self.labels):
            a, b = (np.stack([sample[index] for sample in side]) for side in (want, got))
            assert (a.shape, a.dtype) == (b.shape, b.dtype), label
            error = np.abs(a.astype(np.float64) - b).max()
            if not error <= (
                2e-5 * np.abs(a).max() if a.dtype == np.float32 else steps * self.step * (a.dtype != bool)
            ):
                wrong[label] = float(error)
        assert not wrong, wrong


def test_every_case_is_used():
    assert {name for number in NUMBERS for name in cases_of(number)} == set(CASES)


@pytest.mark.parametrize("number", NUMBERS)
def test_executor_agrees_with_litert(tmp_path, number):
    bundle = Bundle(tmp_path, number, cases_of(number))
    bundle.expect(bundle.in_litert(), bundle.in_sprat(), steps=1)


@pytest.mark.parametrize("number", NUMBERS)
def test_rewritten_file_gives_the_same_answers(tmp_path, number):
    bundle = Bundle(tmp_path, number, cases_of(number))
    bundle.expect(bundle.in_litert(), bundle.in_litert(convert(bundle.path, tmp_path / "out.tflite")))


@pytest.mark.parametrize("target", ["litert-gpu", "ethos-u", "circle"])
@pytest.mark.parametrize("number", ["f32", "q8", "i32"])
def test_other_targets_keep_the_answers(tmp_path, number, target):
    bundle = Bundle(tmp_path, number, cases_of(number))
    path = convert(bundle.path, tmp_path / ("out.circle" if target == "circle" else "out.tflite"), "--target", target)
    if target == "circle":
        path = convert(path, tmp_path / "back.tflite")
    bundle.expect(bundle.in_litert(), bundle.in_litert(path), steps=1)


# What no rewrite can bring to TFLite Micro.
NOT_FOR_MICRO = "TOPK_V2 BITWISE_XOR RIGHT_SHIFT"
NOT_FOR_MICRO_ON = {"qu8": "CAST", "q16": "RESIZE_BILINEAR", "i32": "POW"}


@pytest.mark.parametrize("number", ["f32", "q8", "qu8", "q16", "i32", "bool", "i8"])
def test_tflm_files_run_in_tflite_micro(tmp_path, number):
    bundle = Bundle(tmp_path, number, cases_of(number, f"{NOT_FOR_MICRO} {NOT_FOR_MICRO_ON.get(number, '')}"))
    assert sprat_json("verify", bundle.path, "--target", "tflm")["findings"] == []
    path = convert(bundle.path, tmp_path / "out.tflite", "--target", "tflm")
    bundle.expect(bundle.in_litert(), bundle.in_tflite_micro(path), steps=1)


# TFLite Micro lacks these, or is wrong: it pads SPACE_TO_BATCH_ND with a stored 0, and compares 16-bit values unscaled.
NOT_IN_MICRO = (
    "TOPK_V2 TILE GELU RELU_N1_TO_1 RELU_0_TO_1 SQRT LOG EXP REDUCE_PROD CONCATENATION_long SPACE_TO_BATCH_ND"
)
NOT_IN_MICRO_16 = """DIV EQUAL NOT_EQUAL LESS LESS_EQUAL GREATER GREATER_EQUAL REDUCE_MAX REDUCE_MIN RESIZE_BILINEAR
    BATCH_TO_SPACE_ND MIRROR_PAD GATHER GATHER_ND"""


@pytest.mark.parametrize("number", ["q8", "q16"])
def test_executor_and_c_match_tflite_micro_bit_for_bit(tmp_path, number):
    names = cases_of(number, f"{NOT_IN_MICRO} {NOT_IN_MICRO_16 if number == 'q16' else ''}")
    bundle = Bundle(tmp_path, number, names + (["SQUARED_DIFFERENCE"] if number == "q16" else []))
    want = bundle.in_tflite_micro()
    bundle.expect(want, bundle.in_sprat())
    bundle.expect(want, run_c(convert(bundle.path, tmp_path / "model.c"), bundle.samples, want[0]))


NOT_FOR_ONERT = "QUANTIZE TOPK_V2 CUMSUM SCATTER_ND"


def test_circle_files_run_in_onert(tmp_path):
    bundle = Bundle(tmp_path, "f32", cases_of("f32", NOT_FOR_ONERT))
    assert sprat_json("verify", bundle.path, "--target", "circle")["findings"] == []
    bundle.expect(bundle.in_litert(), oracles.run_onert(convert(bundle.path, tmp_path / "out.circle"), bundle.samples))


@pytest.mark.parametrize("number", ["q8", "q16"])
def test_what_is_listed_for_ethos_u_is_what_vela_leaves(tmp_path, number):
    # Vela 5.2 stops at a model that returns booleans.
    without = (
        f"{NOT_FOR_MICRO} {NOT_FOR_MICRO_ON.get(number, '')} EQUAL NOT_EQUAL LESS LESS_EQUAL GREATER GREATER_EQUAL"
    )
    bundle = Bundle(tmp_path, number, cases_of(number, without))
    listed = sprat_json("verify", bundle.path, "--target", "ethos-u")["findings"]
    path = convert(bundle.path, tmp_path / "out.tflite", "--target", "ethos-u")
    left, named = Counter(oracles.vela_cpu_operators(path)), Counter(finding["operator"] for finding in listed)
    assert (left - named, named - left) == ({}, {})
