"""Curation measured as a classifier, on model-labelled documents."""
