"""Read the text in Chinese listing images. `Engine` is the entry point."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mser_ocr.engine import Engine

__all__ = ["Engine"]


def __getattr__(name: str) -> Any:
    # Only on demand, since it imports torch.
    if name == "Engine":
        from mser_ocr.engine import Engine

        return Engine
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
