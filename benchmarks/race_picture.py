"""The README's picture: training time and tokens, from the results of train.py."""

import statistics
from pathlib import Path

from fewtok.runtime.threads import thread_count

LABELS = {
    "fewtok": "fewtok",
    "fewtok --phrases": "fewtok --phrases",
    "fewtok --method bpe": "fewtok --method bpe",
    "rustbpe": "rustbpe",
    "tokenizers": "Hugging Face BPE",
    "gigatoken": "gigatoken (own split)",
    "sentencepiece": "SentencePiece (own split)",
}
OUR_COLOUR, THEIR_COLOUR, INK = "#1f6feb", "#a4acb5", "#24292f"


def draw(results: dict[str, dict], corpus: str, path: Path) -> None:
    import matplotlib.pyplot as pyplot

    pyplot.rcParams |= {"svg.hashsalt": "race", "font.size": 9.5, "text.color": INK}
    shown = {name: results[name] for name in LABELS if name in results}
    ours, bpe = results["fewtok"], results.get("rustbpe", results["fewtok --method bpe"])["tokens"]
    figure, (left, right) = pyplot.subplots(1, 2, figsize=(8.4, 2.7), sharey=True, layout="constrained")
    for row, (name, result) in enumerate(shown.items()):
        colour = OUR_COLOUR if name.startswith("fewtok") else THEIR_COLOUR
        seconds = statistics.median(result["seconds"])
        left.bar_label(left.barh(row, seconds, 0.66, color=colour), [f"{seconds:.1f} s"], padding=4)
        if result.get("lossless", True):
            label = f"{result['tokens'] / 1e6:.2f}M"
            if abs(change := result["tokens"] / bpe - 1) >= 0.0005:
                label += f"  ({change:+.1%})".replace("-", "−")
            right.bar_label(right.barh(row, result["tokens"], 0.66, color=colour), [label], padding=4)
        else:
            right.text(0, row, " loses text, so its count does not compare", va="center", fontsize=8.5)
    left.set_title("Time to train", loc="left", fontweight="bold", fontsize=10)
    right.set_title("Tokens (against BPE's)", loc="left", fontweight="bold", fontsize=10)
    left.set_yticks(range(len(shown)), [LABELS[name] for name in shown])
    left.invert_yaxis()
    for axes, room in (left, 0.2), (right, 0.55):
        axes.margins(x=room)
        axes.set_xticks([])
        axes.tick_params(length=0, labelcolor=INK)
        axes.spines[:].set_visible(False)
    bound = results["fewtok --unconstrained"]["lower_bound"]
    setting = f"{ours['bytes'] / 1e6:.0f} MB of {corpus.title()}, {ours['vocab_size']:,} ids"
    proof = f"Proved: without phrases, no vocabulary needs under {bound / 1e6:.2f}M tokens"
    figure.supxlabel(f"{setting}, {thread_count()} cores. {proof}.", fontsize=8.5)
    figure.savefig(path, dpi=120, metadata={"Date": None, "Creator": None} if path.suffix == ".svg" else None)
