"""Thin commands over the library, one module for each command or family. app.py lists them."""
