"""Losses."""

from clfuse.importer import ops
from clfuse.importer.lower.indexing import gather_elements
from clfuse.importer.node import Node, lowers
from clfuse.importer.ops import compute
from clfuse.importer.values import Value


def _likelihood_loss(node: Node, log_chances: Value) -> Value:
    labels, ignored = node[1], node.attr("ignore_index")
    counts = "1 + 0 * {0}" if ignored is None else f"{{0}} != {ignored}"
    weights = compute(counts, labels, dtype=log_chances.dtype)
    labels = compute("where({1}, {0}, 0)", labels, weights)
    picked = ops.reshape(gather_elements(log_chances, ops.unsqueeze(labels, 1), 1), labels.shape)
    if node.optional(2):
        weights = compute("{0} * {1}", weights, ops.gather(node[2], labels, 0))
    losses = compute("where({1} == 0, 0, -{0} * {1})", picked, weights)
    reduction = node.choice("reduction", "mean", "sum", "none")
    if reduction == "none":
        return losses
    total, weight = (ops.reduce("sum", x, range(x.rank)) for x in (losses, weights))
    return total if reduction == "sum" else compute("{0} / {1}", total, weight)


@lowers("NegativeLogLikelihoodLoss", wide=True)
def likelihood_loss(node: Node) -> Value:
    return _likelihood_loss(node, node[0])


@lowers("SoftmaxCrossEntropyLoss", wide=True)
def cross_entropy(node: Node) -> list[Value]:
    log_chances = ops.op("log_softmax", [node[0]], node[0].shape, axis=1)
    return [_likelihood_loss(node, log_chances), log_chances]
