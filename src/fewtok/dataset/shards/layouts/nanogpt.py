"""nanoGPT's train.bin and val.bin: 16-bit ids and nothing else."""

import shlex

from fewtok.dataset.shards.layouts.base import Layout, Written, bare, located

_USUAL_IDS = 50_304  # what its model assumes without a meta.pkl


def _advice(written: Written) -> list[str]:
    """No flag sets the folder or the vocabulary size. An absolute `dataset` replaces its `data/`."""
    lines = [] if written.validation else ["# nanoGPT also needs a val.bin, which --validation makes"]
    if (rows := -(-written.vocab_size // 64) * 64) != _USUAL_IDS:
        code = f"import pickle, sys; pickle.dump(dict(vocab_size={rows}), sys.stdout.buffer)"
        lines.append(f"python -c '{code}' > {shlex.quote(located(written.folder / 'meta.pkl'))}")
    return [*lines, f"python train.py --dataset={shlex.quote(located(written.folder))}"]


LAYOUT = Layout("nanogpt", ".bin", lambda path: bare(path, "nanogpt", 2), _advice, widths=(2,), one_file=True)
