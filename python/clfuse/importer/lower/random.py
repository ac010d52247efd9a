"""Random numbers. One input of the spec, `random_seed`, decides them all."""

import zlib

from clfuse.importer import ledger, ops
from clfuse.importer.node import Node, lowers
from clfuse.importer.values import FLOAT, INT, Value, narrowed


@lowers("RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike")
def random(node: Node) -> Value:
    book, like = ledger.current(), node.optional(0)
    book.seed = book.seed or Value((), INT, name="random_seed")
    book.notes["the input random_seed decides the random numbers; change it for new ones"] = None
    book.streams += 1
    seed = book.seed
    for turn in book.turns:
        seed = ops.compute("{0} * 1000003 + {1}", seed, turn)
    stream = zlib.crc32(f"{book.streams} {node.attr('seed')}".encode())
    seed = ops.compute(f"({{0}} << 32) + {stream}", seed)
    shape = list(like.shape if like else node.attr("shape"))
    dtype = narrowed(node.attr("dtype", like.dtype if like else FLOAT))
    if "Normal" in node.op_type:
        distribution, offset, scale = "normal", node.attr("mean", 0.0), node.attr("scale", 1.0)
    else:
        distribution, offset = "uniform", node.attr("low", 0.0)
        scale = node.attr("high", 1.0) - offset
    numbers = ops.op("random", [seed], shape, shape=shape, distribution=distribution, dtype=FLOAT)
    return ops.compute("{0} * {1} + {2}", numbers, scale, offset, dtype=dtype)
