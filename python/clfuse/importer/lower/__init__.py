"""The lowering of each ONNX operator, by family. Importing a module registers its operators."""

from clfuse.importer.lower import (  # noqa: F401
    control,
    elementwise,
    indexing,
    losses,
    microsoft,
    microsoft_attention,
    microsoft_quantised,
    norms,
    products,
    quantised,
    random,
    recurrent,
    reductions,
    resize,
    sampling,
    selection,
    shapes,
    windows,
)
