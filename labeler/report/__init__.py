"""The domain-asymmetry report: its data, its files and its page."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from labeler.report.build import Report, build_report

__all__ = ["Report", "build_report"]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that pages which need only `labeler.report.page` do not load the statistics.
    if name not in __all__:
        raise AttributeError(f"module 'labeler.report' has no attribute {name!r}")
    from labeler.report import build

    return getattr(build, name)
