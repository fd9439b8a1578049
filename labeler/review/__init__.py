"""A local page for coding turns."""

from labeler.review.server import serve_review

__all__ = ["serve_review"]
