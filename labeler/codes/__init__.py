"""Codes given by people: drawing turns to code, and reading the codes back."""

from labeler.codes.read import Codes, read_codes

__all__ = ["Codes", "read_codes"]
