"""Size limits on inputs. docs/inputs.md states the main ones."""

RECORD_BYTES = 256 << 20
RECORD_VALUES = 5_000_000  # at any depth; each becomes a Python object of up to about 100 bytes
MIN_MEMORY = 500_000_000
BASE_MEMORY = 350_000_000  # of the libraries, with the buffers of reading
# Under --memory: the bytes of it that each byte of a record, each value and each byte of a piece must have.
MEMORY_PER_RECORD_BYTE, MEMORY_PER_VALUE, MEMORY_PER_PIECE_BYTE = 40, 500, 400
MEMORY_PER_RATED_BYTE = 400  # of a record whose bytes get qualities
VERBATIM_DEPTH = 300  # of a record that is written again; a deeper one could overflow the stack on its way
COMPRESSION_LAYERS = 3
# An archive may expand freely up to EXPANSION_FREE_BYTES, and past that by at most EXPANSION_RATIO.
EXPANSION_FREE_BYTES = 1 << 30
EXPANSION_RATIO = 1000
WINDOW_BYTES = 2 << 30  # what zstd or xz must remember; `zstd --long=31` needs this much
DICTIONARY_BYTES = 64 << 20  # of a .warc.zst

# Web pages, each as it is after decompression.
PAGE_BYTES = 32 << 20
PAGE_DEPTH = 1000
PAGE_ATTRIBUTES = 1000  # of one tag
PAGE_OPTIONS = 20_000  # of one <select>
PAGE_MEMBERS = 100  # gzip members or zstd frames
HEADER_BYTES = 1 << 20  # of a WARC record, an HTTP response or a member of a tar
