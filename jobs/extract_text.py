"""spark-submit jobs/extract_text.py INPUT OUTPUT, with the options of `mser-ocr extract`."""

import sys

from mser_ocr.cli.main import main

if __name__ == "__main__":
    main(["extract", *sys.argv[1:]])
