"""The domain-asymmetry report: its data, its files and its page."""
