"""A labelling run: turns in, a labels table out, on every core and resumable."""
