"""The step `language`: labelling each document, and keeping only the languages that were asked for."""

from dataclasses import dataclass

from fewtok.curation.language_id import UNKNOWN, languages
from fewtok.curation.manifest import share
from fewtok.curation.step import Account, Finding, Judge, Listing, Page, Removal, Step
from fewtok.runtime.validation import check_known

CODE = "code"


@dataclass(frozen=True)
class LanguageOptions:
    keep: tuple[str, ...] = ()  # none named keeps all
    keep_code: bool = True

    def __post_init__(self) -> None:
        for code in self.keep:
            check_known(code.lower(), languages(), "language")


class Language(Step[LanguageOptions]):
    name = "language"
    description = "The main language of each document, from a sample of its text. Code has none."
    options_type = LanguageOptions

    def __init__(self, options: LanguageOptions) -> None:
        super().__init__(options)
        languages()  # a missing extra is named before anything is read
        self.kept = {code.lower() for code in options.keep}

    def examine_one(self, page: Page) -> Finding:
        is_code = page.kind == CODE
        wanted = self.options.keep_code if is_code else not self.kept or page.language in self.kept
        reason = CODE if is_code else "unknown-language" if page.language == UNKNOWN else "other-language"
        return Finding(
            None if wanted else Removal(reason, {"language": page.language}),
            counts={CODE if is_code else page.language: 1},
            fields={"language": page.language},
        )

    def judge(self) -> Judge:
        return _LanguageJudge()


class _LanguageJudge(Judge):
    def account(self) -> Account:
        rows = sorted(self.counts.items(), key=lambda row: (-row[1], row[0]))
        most = ", ".join(f"{code} {share(count, self.counts.total())}" for code, count in rows[:5])
        return Account(
            {"languages": dict(rows)},
            f"{most}{f', and {len(rows) - 5} more' * (len(rows) > 5)}." if rows else "",
            [Listing("Languages", ("Language", "Documents"), rows)],
        )
