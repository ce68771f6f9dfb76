"""What reading refuses. docs/inputs.md states each limit."""

RECORD_BYTES = 256 << 20
COMPRESSION_LAYERS = 3
# An archive may expand freely up to EXPANSION_FREE_BYTES, and past that by at most EXPANSION_RATIO.
EXPANSION_FREE_BYTES = 1 << 30
EXPANSION_RATIO = 1000
