"""The review page, verdicts, the Excel export, seller notices and the weekly report."""
