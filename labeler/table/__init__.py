"""The labels table: the seam between classification and statistics."""
