"""Rebuild the files in labeler/domains/bundled. Run it after any change to data/domains/train-*.txt or cues.ini."""

import argparse
from pathlib import Path

import numpy as np

from labeler.domains.embed import BUNDLED
from labeler.output import atomic_file
from labeler.training.fit_domains import fit_head, read_prompts
from labeler.training.word_vectors import choose_words, encode, write_vectors


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--vectors", action="store_true", help="distil the word vectors too (needs the train extra)")
    if parser.parse_args().vectors:
        words = choose_words()
        write_vectors(BUNDLED / "vectors.npz", words, encode(list(words)))
    prompts = read_prompts(Path(__file__).parents[1] / "data" / "domains")
    with atomic_file(BUNDLED / "head.npz") as scratch:
        np.savez_compressed(scratch, **fit_head(prompts))
    print(f"fitted to {len(prompts)} prompts")


if __name__ == "__main__":
    main()
