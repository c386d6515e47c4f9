"""Outside runtimes. Each run_* takes a list of samples, each a list of arrays, and returns the outputs likewise."""

import subprocess
import sys

import numpy as np


def litert(path, kernels="BUILTIN_REF"):
    from ai_edge_litert import interpreter

    model = interpreter.Interpreter(
        str(path), experimental_op_resolver_type=getattr(interpreter.OpResolverType, kernels), num_threads=1
    )
    model.allocate_tensors()
    return model


def litert_operators(path):
    return [op["op_name"] for op in litert(path)._get_ops_details()]


def run_litert(path, samples, kernels="BUILTIN_REF"):
    model, results = litert(path, kernels), []
    for sample in samples:
        pairs = list(zip(model.get_input_details(), sample, strict=True))
        if any(tuple(detail["shape"]) != x.shape for detail, x in pairs):
            for detail, x in pairs:
                model.resize_tensor_input(detail["index"], x.shape, strict=True)
            model.allocate_tensors()
        for detail, x in pairs:
            model.set_tensor(detail["index"], x)
        model.invoke()
        results.append([np.array(model.get_tensor(detail["index"])) for detail in model.get_output_details()])
    return results


def run_tflite_micro(path, samples, outputs=1, arena_bytes=1 << 24):
    from tflite_micro.python.tflite_micro import runtime

    model, results = runtime.Interpreter.from_file(str(path), arena_size=arena_bytes), []
    for sample in samples:
        for index, x in enumerate(sample):
            model.set_input(x, index)
        model.invoke()
        results.append([np.array(model.get_output(index)) for index in range(outputs)])
    return results


def run_onert(path, samples):
    from onert import infer

    session = infer.session(str(path), "cpu")
    return [[np.array(output) for output in session.infer(sample)] for sample in samples]


def vela_cpu_operators(path, accelerator="ethos-u55-128"):
    """Compiles the file with Vela, and names the operators that it left to the CPU."""
    from helpers.tflite_models import operator_names

    folder = path.parent / "vela"
    command = [sys.executable, "-m", "ethosu.vela", path, "--accelerator-config", accelerator, "--output-dir", folder]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return [name for name in operator_names(folder / f"{path.stem}_vela.tflite") if name != "ethos-u"]


def run_onnxruntime(path, samples):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    options.intra_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    model = onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
    names = [port.name for port in model.get_inputs()]
    return [model.run(None, dict(zip(names, sample, strict=True))) for sample in samples]


def signal_to_noise(want, got):
    want, got = np.asarray(want, np.float64), np.asarray(got, np.float64)
    noise = np.mean((want - got) ** 2) if want.size else 0
    return np.inf if noise == 0 else 10 * np.log10((want.var() or np.mean(want**2) or 1e-12) / noise)


def assert_close(want, got, min_db=80):
    """Same shapes and types, and every output at least `min_db` close over the samples. np.inf asks for equality."""
    assert len(got) == len(want) and len(got[0]) == len(want[0])
    for index in range(len(want[0])):
        a, b = ([np.asarray(sample[index]) for sample in side] for side in (want, got))
        assert [(x.shape, x.dtype) for x in b] == [(x.shape, x.dtype) for x in a], f"output {index}"
        score = signal_to_noise(*(np.concatenate([x.ravel() for x in side]) for side in (a, b)))
        assert score >= min_db, f"output {index} is {score:.1f} dB from what was wanted"
