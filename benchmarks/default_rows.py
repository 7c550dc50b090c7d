"""The default pipeline's rows of the paper's tables, and MSER on and off, with no training.

    python benchmarks/default_rows.py TEST_PAGES [LABELLED_DIR]

TEST_PAGES is the `test-pages` directory that `mser-ocr train --preset paper` leaves.
"""

import sys
from pathlib import Path

from mser_ocr.models.device import Device, keep_freed_memory, use_threads
from mser_ocr.training.paper.experiment import Experiment
from mser_ocr.training.paper.tables import format_tables

use_threads(1)
keep_freed_memory()
real = Path(sys.argv[2]) if sys.argv[2:] else None
print(*format_tables(Experiment(Path(sys.argv[1]), real, Device.from_name("cpu")), None), sep="\n")
