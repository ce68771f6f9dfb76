"""`fewtok compare`: any tokenizers side by side. run.py makes the pass, and metrics.py lists the metrics."""
