"""Neural networks from ONNX files, run by onnxruntime."""
