"""What a model file can hold."""

from typing import Any, ClassVar


class Stored:
    """A frozen dataclass that a model file can hold. Its `kind` and field names are part of the file format.

    Fields may be `Floats`, `Ints`, `Bools`, `float`, `int`, `bool`, `str`, other `Stored` types, or tuples of those.
    """

    kind: ClassVar[str]
    kinds: ClassVar[dict[str, type[Stored]]] = {}

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        if "kind" in vars(cls):
            Stored.kinds[cls.kind] = cls


def require(condition: object, what: str) -> None:
    if not condition:
        raise ValueError(what)
