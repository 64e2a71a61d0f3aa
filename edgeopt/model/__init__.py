"""ONNX models: run by onnxruntime for the guard, and lowered to weights for the kernel."""
