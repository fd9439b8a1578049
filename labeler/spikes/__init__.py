"""Alarms for rises in refusal."""
