"""Turns the backbones' PyTorch modules into cached int8 ONNX files, and runs those files."""
