"""Why nodes cannot be imported, counted by operator."""

from collections import defaultdict

from clfuse.importer.errors import Needs

_MOST_REASONS = 3  # For one operator. They may differ only in a name or a shape.


def _nodes(count: int) -> str:
    return "1 node" if count == 1 else f"{count} nodes"


class Refusals:
    def __init__(self) -> None:
        self._reasons: defaultdict[str, dict[str, str]] = defaultdict(dict)
        self.needs: Needs | None = Needs()  # None if any is refused whatever it is given.

    def add(self, operator: str, node: str, reason: str, needs: Needs | None = None) -> None:
        self.needs = self.needs and needs and self.needs | needs
        self._reasons[operator].setdefault(node, reason)  # A loop meets a node again.

    def __bool__(self) -> bool:
        return bool(self._reasons)

    def __str__(self) -> str:
        lines = [f"{_nodes(sum(map(len, self._reasons.values())))} cannot be imported:"]
        for operator, reasons in self._reasons.items():
            first: dict[str, str] = {}
            for node, reason in reasons.items():
                first.setdefault(reason, node)
            told = [f"{reason} (at '{node}')" for reason, node in first.items()]
            told[_MOST_REASONS:] = ["and more"] if told[_MOST_REASONS:] else []
            lines.append(f"  {operator}, {_nodes(len(reasons))}: {'; '.join(told)}")
        return "\n".join(lines)
