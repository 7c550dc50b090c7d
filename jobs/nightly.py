"""spark-submit jobs/nightly.py INPUT OUTPUT, with the options of `mser-ocr nightly`."""

import sys

from mser_ocr.cli.main import main

if __name__ == "__main__":
    main(["nightly", *sys.argv[1:]])
