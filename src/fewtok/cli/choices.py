"""What shells offer after a flag. The library's own tables load NumPy; a test keeps these equal to them."""

METHODS = ("convex", "bpe", "quality")
ROUNDINGS = ("dive", "det", "bias", "int")
ASSOCIATIONS = ("count", "pmi", "ratio")
SPLITS = ("words", "nanochat", "gpt2", "gpt4", "o200k")
FORMATS = (
    "text", "jsonl", "json", "csv", "tsv", "parquet", "arrow", "fastq", "fasta", "bam", "warc", "wet",
    "tesseract", "hocr", "html",
)  # fmt: skip
SHARD_FORMATS = ("megatron", "datatrove", "nanogpt", "llmc")
STEPS = (
    "repair", "exact-dedup", "near-dedup", "language", "quality", "profanity", "license", "contamination",
    "injection", "synthetic", "secrets", "pii", "default",
)  # fmt: skip
DEFAULT_STEPS = ("repair", "exact-dedup", "near-dedup", "language", "quality", "secrets", "pii")
DEVICES = ("cpu", "cuda")
