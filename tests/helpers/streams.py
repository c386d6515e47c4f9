"""Feeding a streamed model step by step in an outside runtime, by what `convert --json` says of it."""

import numpy as np

from helpers import oracles
from helpers.generated_c import run_c
from helpers.program import sprat_json


def run_onnx_steps(path, steps, starts=None):
    """The last inputs and outputs are the states, which start filled with `starts`, or else with 0."""
    import onnxruntime

    model = onnxruntime.InferenceSession(str(path), providers=["CPUExecutionProvider"])
    ports, given = model.get_inputs(), len(steps[0])
    types = {"tensor(float)": np.float32}
    states = [
        np.full(port.shape, (starts or {}).get(port.name, 0), types.get(port.type, port.type[7:-1]))
        for port in ports[given:]
    ]
    results = []
    for step in steps:
        outputs = model.run(None, {port.name: x for port, x in zip(ports, [*step, *states], strict=True)})
        results.append(outputs[: len(outputs) - len(states)])
        states = outputs[len(results[-1]) :]
    return results


def run_circle_steps(path, steps, like, starts):
    from onert import infer

    session, results = infer.session(str(path), "cpu"), []
    ports = session.get_inputs_tensorinfo()[len(steps[0]) :]
    states = [np.full(port.dims, start, port.dtype) for port, start in zip(ports, starts.values(), strict=True)]
    for step in steps:
        outputs = [np.array(output) for output in session.infer([*step, *states])]
        results.append(outputs[: len(like)])
        states = outputs[len(like) :]
    return results


def run_steps(path, steps, like, runtime=None, starts=None):
    """`like` is one step's outputs."""
    if path.suffix == ".c":
        return run_c(path, steps, like)
    if path.suffix == ".onnx":
        return run_onnx_steps(path, steps, starts)
    if path.suffix == ".circle":
        return run_circle_steps(path, steps, like, starts)
    if runtime == "tflm":
        return oracles.run_tflite_micro(path, steps, len(like))
    return oracles.run_litert(path, steps)


class Streamed:
    """`route` is "c", "onnx", "circle", "tflite" or "tflm"."""

    def __init__(self, source, route, *options):
        self.route, self.path = route, source.with_name("model." + route.replace("tflm", "tflite"))
        target = ["--target", "tflm"] if route == "tflm" else []
        self.report = sprat_json("convert", source, "-o", self.path, *target, *options)
        self.inputs, self.outputs = self.report["stream"]["inputs"], self.report["stream"]["outputs"]
        assert self.report["checked"]

    def answers(self, signals, like):
        """Without the delays: each sequence, or each window's answer. `like` is the source's outputs for a window."""
        pairs = list(zip(signals, self.inputs, strict=True))
        x, leader = next(pair for pair in pairs if pair[1]["axis"] is not None)
        beyond = x.shape[leader["axis"]] - leader["window"]
        lengths = [port["window"] + beyond * port["step"] // leader["step"] for port in self.outputs]
        runs = max(-(-(port["delay"] + n) // port["step"]) for port, n in zip(self.outputs, lengths, strict=True))

        def cut(x, port, run):
            # What follows the signal must not matter, so it is the signal again.
            places = np.arange(run * port["step"], (run + 1) * port["step"])
            return x if port["axis"] is None else np.take(x, places, port["axis"], mode="wrap")

        steps = [[cut(x, port, run) for x, port in pairs] for run in range(runs)]
        like = [cut(y, port, 0) for y, port in zip(like, self.outputs, strict=True)]
        starts = {state["name"]: float(state["start"]) for state in self.report["stream"].get("states", [])}
        columns = zip(*run_steps(self.path, steps, like, self.route, starts), strict=True)
        return [
            np.take(
                np.stack(column) if port["axis"] is None else np.concatenate(column, port["axis"]),
                port["delay"] + np.arange(length),
                port["axis"] or 0,
            )
            for column, port, length in zip(columns, self.outputs, lengths, strict=True)
        ]

    def assert_gives(self, want, window, min_db=90):
        got = self.answers(window, want)
        got = [y[0] if port["axis"] is None else y for y, port in zip(got, self.outputs, strict=True)]
        oracles.assert_close([want], [got], min_db)
