"""Thin commands over the library, a module for each family, with their summaries. app.py lists them."""
