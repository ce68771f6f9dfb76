"""Measuring tokenizers: `compare` and `inspect`, bootstrap intervals, and the kit for HTML reports."""
