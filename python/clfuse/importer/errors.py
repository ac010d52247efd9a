"""Why an import fails."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Needs:
    """Sizes to fix, and inputs to make constant, with which an import could go on."""

    sizes: frozenset[str] = frozenset()
    inputs: frozenset[str] = frozenset()

    def __or__(self, other: "Needs") -> "Needs":
        return Needs(self.sizes | other.sizes, self.inputs | other.inputs)


class Unsupported(Exception):
    """The message says what of a node cannot be lowered."""


class NotConstant(Unsupported):
    """A lowering must know a value or a size that only a run gives."""

    def __init__(self, message: str, needs: Needs | None = None) -> None:
        super().__init__(message)
        self.needs = needs


class Malformed(Exception):
    """The message says which of ONNX's rules a node breaks."""


class BadModel(Exception):
    """The message is ready for the user."""

    def __init__(self, message: str, needs: Needs | None = None) -> None:
        super().__init__(message)
        self.needs = needs
