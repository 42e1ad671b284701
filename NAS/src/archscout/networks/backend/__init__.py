"""What Keras lacks, for TensorFlow and for JAX. Nothing else imports either."""

from archscout.networks.backend.compiling import (
    compile_function,
    compile_kernel,
    compile_step,
    is_being_traced,
    release_compiler_memory,
    to_tensor,
    vector_jacobian_product,
)
from archscout.networks.backend.converting import convert_to_litert, convert_to_onnx
from archscout.networks.backend.counting import Work, counting_work
from archscout.networks.backend.devices import (
    describe_device,
    gains_from_bfloat16,
    keep_operations_on_one_core,
    memory_errors,
    on_accelerator,
    to_device,
)
from archscout.networks.backend.scanning import scan
from archscout.networks.backend.store import Store

__all__ = [
    "Store",
    "Work",
    "compile_function",
    "compile_kernel",
    "compile_step",
    "convert_to_litert",
    "convert_to_onnx",
    "counting_work",
    "describe_device",
    "gains_from_bfloat16",
    "is_being_traced",
    "keep_operations_on_one_core",
    "memory_errors",
    "on_accelerator",
    "release_compiler_memory",
    "scan",
    "to_device",
    "to_tensor",
    "vector_jacobian_product",
]
