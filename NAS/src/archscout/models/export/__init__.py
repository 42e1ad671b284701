"""Exports: a model in ONNX, LiteRT or Keras's own format, with all that is needed to use it elsewhere."""
