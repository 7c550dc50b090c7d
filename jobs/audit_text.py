"""spark-submit jobs/audit_text.py OUTPUT, with the options of `mser-ocr audit`."""

import sys

from mser_ocr.cli.main import main

if __name__ == "__main__":
    main(["audit", *sys.argv[1:]])
