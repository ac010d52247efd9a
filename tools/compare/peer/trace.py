"""Records PyTorch calls as one straight-line function.

All decisions are taken while recording. What is left costs eager mode no more than hand-written
code would, and torch.compile traces it whole.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

Call = Callable[..., Any]
Step = Callable[..., tuple[Tensor, ...]]


@dataclass(eq=False)
class Value:
    name: str
    tensor: Any  # Its value in the first step: a Tensor, or a tuple of them.
    const: bool


class Trace:
    def __init__(self) -> None:
        self._count = 0
        self._calls: list[tuple[Value, Call, Sequence[Value | float]]] = []

    def value(self, tensor: Any, const: bool) -> Value:
        self._count += 1
        return Value(f"v{self._count}", tensor, const)

    def call(self, function: Call, *operands: Value | float) -> Value:
        """Runs a function now, and in every step unless all that it reads is constant."""
        result = self.value(
            function(*(x.tensor if isinstance(x, Value) else x for x in operands)),
            all(x.const for x in operands if isinstance(x, Value)),
        )
        if not result.const:
            self._calls.append((result, function, operands))
        return result

    def cast(self, x: Value, dtype: torch.dtype) -> Value:
        return x if x.tensor.dtype == dtype else self.call(lambda t: t.to(dtype), x)

    def finish(
        self, outputs: Sequence[Value], updates: Sequence[tuple[Value, Value]]
    ) -> tuple[Step, list[Tensor]]:
        """The function, and the arguments to call it with."""
        kept = [*outputs, *(value for update in updates for value in update)]
        last_use = {
            x: index
            for index, (_, _, operands) in enumerate(self._calls)
            for x in operands
            if isinstance(x, Value)
        } | dict.fromkeys(kept, len(self._calls))
        results = {result for result, _, _ in self._calls}
        parameters = [x for x in last_use if x not in results]

        scope: dict[str, Any] = {"__name__": __name__, "inf": torch.inf, "nan": torch.nan}
        lines = [f"def step({', '.join(x.name for x in parameters)}):"]
        for index, (result, function, operands) in enumerate(self._calls):
            scope[f"f{index}"] = function
            texts = [x.name if isinstance(x, Value) else repr(x) for x in operands]
            lines.append(f"{result.name} = f{index}({', '.join(texts)})")
            dead = {x.name for x in operands if isinstance(x, Value) and last_use[x] == index}
            lines += [f"del {name}" for name in sorted(dead)]
        lines += [f"{target.name}.copy_({source.name})" for target, source in updates]
        lines.append(f"return ({''.join(f'{x.name}, ' for x in outputs)})")
        exec("\n    ".join(lines), scope)  # It holds numbers and our own names, no text of a spec.
        return scope["step"], [x.tensor for x in parameters]
