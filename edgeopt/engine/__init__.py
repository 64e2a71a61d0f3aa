"""The genetic algorithm on OpenCL devices. It needs only NumPy, pyopencl, onnx and onnxruntime."""
