"""Rewrite data/splits.csv.gz from a local copy of the corpora. Run it after adding written examples.

    python scripts/make_splits.py CORPORA

A split depends only on a hash of the group, so existing rows stay where they are unless a new row links two groups.
"""

import sys
from pathlib import Path

from labeler.training import corpora, splits
from labeler.training.written import read_written

examples = [*corpora.read_local(Path(sys.argv[1]), corpora.manifest()), *read_written(corpora.DATA / "written")]
splits.assign_splits(examples)
splits.write_keys(corpora.DATA / "splits.csv.gz", examples)
print(f"{len(examples):,} rows")
