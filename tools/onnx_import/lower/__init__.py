"""The lowering of each ONNX operator, by family. Importing a module registers its operators."""

from onnx_import.lower import (  # noqa: F401
    control,
    elementwise,
    indexing,
    losses,
    norms,
    products,
    recurrent,
    reductions,
    resize,
    sampling,
    shapes,
    windows,
)
