"""Small ONNX files, written in ONNX's own text form."""

import numpy as np
import onnx

W = np.array([[0.5, -1], [0.25, 2], [-0.75, 0.125]])


def write_network(path, text, **weights):
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> net {text}')
    model.graph.initializer.extend(onnx.numpy_helper.from_array(value, name) for name, value in weights.items())
    onnx.save(model, path, format="protobuf")
    return path


def write_recurrent(path):
    """next h = tanh(x W + h), y = gain × next h"""
    text = """(float[batch, 3] x, float[1, 2] h, double gain) => (float[1, 2] "next h", double[1, 2] y) {
        xW = MatMul(x, W)
        sum = Add(xW, h)
        "next h" = Tanh(sum)
        wide = Cast <to = 11> ("next h")
        y = Mul(wide, gain)
    }"""
    return write_network(path, text, W=W.astype(np.float32))
