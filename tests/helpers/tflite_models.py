"""Builds small .tflite files with the official bindings, so that tests do not depend on Sprat's own writer.

g = Graph()
x = g.input([1, 4], np.int8, scale=0.5, zero_point=-3)
w = g.constant(weights, scale=[0.1, 0.2])
y = g.op("FULLY_CONNECTED", [x, w, None], g.tensor([1, 2], np.int8, 0.25), "FullyConnected", keepNumDims=True)
g.save(folder / "model.tflite", [y])
"""

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

SAME, VALID = 0, 1
NONE, RELU, RELU_N1_TO_1, RELU6, TANH = range(5)


def names_of(enum):
    return {code: name for name, code in vars(enum).items() if isinstance(code, int)}


def type_code(dtype):
    """For a NumPy type, or a name such as "INT4" or "RESOURCE"."""
    return getattr(schema.TensorType, dtype if isinstance(dtype, str) else np.dtype(dtype).name.upper())


def filled(table, **fields):
    for name, value in fields.items():
        assert hasattr(table, name), f"{type(table).__name__} has no field {name}"
        setattr(table, name, value)
    return table


class Graph:
    """A subgraph, whose tensors are known by their indices. `Graph(parent)` adds one to the parent's file."""

    def __init__(self, parent=None):
        self.model = parent.model if parent else schema.ModelT()
        if not parent:
            filled(self.model, version=3, buffers=[schema.BufferT()], operatorCodes=[], subgraphs=[], metadata=[])
        self.table = filled(schema.SubGraphT(), tensors=[], operators=[], inputs=[], outputs=[])
        self.index = len(self.model.subgraphs)
        self.model.subgraphs.append(self.table)

    def tensor(self, shape, dtype=np.float32, scale=None, zero_point=0, axis=0, **fields):
        """A size of -1 is open. `fields` are those of schema.TensorT, such as name and isVariable."""
        tensor = filled(schema.TensorT(), name=f"t{len(self.table.tensors)}", type=type_code(dtype), hasRank=True)
        tensor.shape = [1 if size < 0 else int(size) for size in shape]
        tensor.shapeSignature = list(shape) if -1 in shape else None
        if scale is not None:
            scales = np.atleast_1d(scale).astype(np.float32)
            zero_points = np.broadcast_to(zero_point, scales.shape).astype(np.int64)
            tensor.quantization = filled(
                schema.QuantizationParametersT(), scale=scales, zeroPoint=zero_points, quantizedDimension=axis
            )
        self.table.tensors.append(filled(tensor, **fields))
        return len(self.table.tensors) - 1

    def input(self, shape, dtype=np.float32, scale=None, zero_point=0, name=None):
        """Inputs are named x0, x1, ..."""
        index = self.tensor(shape, dtype, scale, zero_point, name=name or f"x{len(self.table.inputs)}")
        self.table.inputs.append(index)
        return index

    def buffer(self, content):
        self.model.buffers.append(filled(schema.BufferT(), data=np.frombuffer(content, np.uint8)))
        return len(self.model.buffers) - 1

    def constant(self, array, scale=None, zero_point=0, axis=0):
        """Python integers become int32, and Python floats float32."""
        if not isinstance(array, np.ndarray | np.generic):
            array = np.asarray(array)
            array = array.astype({"i": np.int32, "f": np.float32, "b": np.bool_}[array.dtype.kind])
        return self.tensor(array.shape, array.dtype, scale, zero_point, axis, buffer=self.buffer(array.tobytes()))

    def op(self, name, inputs, outputs, options=None, version=1, intermediates=None, **fields):
        """`options` is a table's name less "Options", or bytes for a custom operator. Returns `outputs`."""
        custom = isinstance(options, bytes)
        number = schema.BuiltinOperator.CUSTOM if custom else getattr(schema.BuiltinOperator, name)
        code = filled(schema.OperatorCodeT(), builtinCode=number, deprecatedBuiltinCode=min(number, 127))
        self.model.operatorCodes.append(filled(code, version=version, customCode=name if custom else None))
        op = filled(schema.OperatorT(), opcodeIndex=len(self.model.operatorCodes) - 1, intermediates=intermediates)
        op.inputs = [-1 if index is None else index for index in inputs]
        op.outputs = [outputs] if isinstance(outputs, int) else list(outputs)
        if custom:
            op.customOptions = list(options)
        elif options:
            op.builtinOptionsType = getattr(schema.BuiltinOptions, options + "Options")
            op.builtinOptions = filled(getattr(schema, options + "OptionsT")(), **fields)
        self.table.operators.append(op)
        return outputs

    def returns(self, outputs):
        """Ends a subgraph, and gives its index."""
        self.table.outputs = list(outputs)
        return self.index

    def save(self, path, outputs):
        self.returns(outputs)
        builder = flatbuffers.Builder()
        builder.Finish(self.model.Pack(builder), b"TFL3")
        path.write_bytes(builder.Output())
        return path


def load(path):
    return schema.ModelT.InitFromPackedBuf(path.read_bytes(), 0)


def operators(path):
    """(name, version) of every operator in every subgraph, without running the file."""
    model, names = load(path), names_of(schema.BuiltinOperator)
    codes = [model.operatorCodes[op.opcodeIndex] for graph in model.subgraphs for op in graph.operators or []]
    return [
        ((code.customCode or b"").decode() or names[max(code.builtinCode, code.deprecatedBuiltinCode)], code.version)
        for code in codes
    ]


def operator_names(path):
    return [name for name, _ in operators(path)]
