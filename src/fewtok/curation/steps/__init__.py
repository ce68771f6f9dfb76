"""One module for each step. `fewtok.curation.options` lists them in the order in which they run."""
