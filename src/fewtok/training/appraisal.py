"""Training one tokenizer, and setting it beside BPE and held-out text."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from fewtok.counts import Counts
from fewtok.domains import Domain
from fewtok.measure.metric import Record
from fewtok.runtime.errors import InputError
from fewtok.runtime.storage import StrPath
from fewtok.tokenizer import Tokenizer
from fewtok.training.building import build
from fewtok.training.figures import figures
from fewtok.training.holdout import Holdout, divided
from fewtok.training.merges import train_merges
from fewtok.training.scoring import HeldOut, bpe_of, score, training_tokens
from fewtok.training.settings import Settings
from fewtok.training.shaping import Shaping
from fewtok.training.trainer import Trained


@dataclass(frozen=True)
class Appraisal:
    trained: Trained
    bpe: Tokenizer | None  # of the same size and length cap, from the same counts
    held_out: HeldOut | None
    passages: tuple[str, ...] = ()

    def to_json(self) -> Record:
        bpe_tokens = training_tokens(self.bpe) if self.bpe else None
        return figures(self.trained, bpe_tokens, self.held_out.to_json() if self.held_out else None)

    def save_report(self, path: StrPath, *, overwrite: bool = False) -> None:
        """Write the report, one HTML file that needs no network."""
        from fewtok.training.report import training_page

        training_page(self).save(path, overwrite=overwrite)


def appraise(
    domain: Domain, settings: Settings, holdout: Holdout, passages: int | None, started: float
) -> Appraisal:
    """Train, beside BPE, which sees no qualities. `passages` is None unless there is to be a report."""
    is_plain, rereads = domain.name == "text" and not settings.uses_quality, settings.shaping.rereads
    if passages is not None and not is_plain:
        raise InputError(
            "--report shows words and the plain token count, so it is for text without qualities. "
            "Leave it out, and run `fewtok compare --report` on the result."
        )
    if rereads and (isinstance(domain.texts, Iterator) or any(s.is_read_once for s in domain.sources)):
        raise InputError(
            "--holdout and --report read the text once more here. Save it to a file, and give that."
        )
    with divided(domain, holdout, passages or 0) as division:
        data, held, counts = division.training, division.held_out, None
        if data.split:
            settings.specials.check_split(data.split)
        if is_plain or data.held_share:  # so that a bad division costs no training
            division.check(counts := data.counts(settings.budget.limit if is_plain else None))
        trained = build(data, settings, started=started)
        division.check(trained.counts)
        trained.tokenizer.manifest |= division.manifest()
        bpe = _rival(counts if counts and rereads else trained.counts, settings, data)
        held_out = score(held, trained.tokenizer, bpe, data.threads) if held else None
        return Appraisal(trained, bpe, held_out, tuple(division.excerpts.texts))


def _rival(counts: Counts, settings: Settings, domain: Domain) -> Tokenizer | None:
    """BPE of the same size, which is held to no constraint."""
    if settings.method == "bpe":
        return None
    plain = replace(settings, shaping=Shaping())
    merges = train_merges(counts, plain.slots, max_length=plain.max_length)
    return bpe_of(merges, counts, plain, domain.threads, domain.alphabet)
