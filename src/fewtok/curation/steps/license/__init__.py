"""Licences against an allow-list."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from fewtok.corpus import fields
from fewtok.curation.step import Account, Finding, Judge, Listing, Page, Removal, Step
from fewtok.curation.steps.license import headers
from fewtok.curation.steps.license.expressions import (
    COMMONS_CLAUSE,
    AllowList,
    is_stated,
    with_commons_clause,
)

FIELDS = (
    *("license", "licence", "licenses", "license_expression", "spdx", "detected_licenses", "project_license"),
    *("repo_license", "max_stars_repo_licenses", "metadata.license", "meta.license"),
)
UNKNOWN = "unknown"

_LISTED = 50


@dataclass(frozen=True)
class LicenseOptions:
    allow: tuple[str, ...] = ("permissive",)
    unknown: Literal["keep", "remove"] = "keep"  # code that states no licence
    field: str | None = None


class License(Step[LicenseOptions]):
    name = "license"
    description = "Removes documents whose licence, by SPDX tag, header or field, is not on the allow-list."
    options_type = LicenseOptions

    def __init__(self, options: LicenseOptions) -> None:
        super().__init__(options)
        self._allowed = AllowList(options.allow)

    def examine_one(self, page: Page) -> Finding | None:
        # What a file says of itself outranks its project's licence. Prose that names one is only about it.
        found, evidence = headers.tagged(page.text), "tag"
        if not found and page.kind == "code":
            found, evidence = headers.noticed(page.text), "header"
        stated = self._stated(page.fields)
        if not found and stated:
            found, evidence = (stated[0], 0), "field"
        # A project adds this clause without changing its files' notices, so it holds wherever it is stated.
        is_restricted = any(map(headers.NAMES_COMMONS_CLAUSE.search, stated))
        if is_restricted or headers.adds_commons_clause(page.text, is_code=page.kind == "code"):
            found = (with_commons_clause(found[0]), found[1]) if found else (COMMONS_CLAUSE, 0)
        if not found and page.kind != "code":
            return None
        if not found:
            removal = Removal("unknown") if self.options.unknown == "remove" else None
            return Finding(removal, counts={UNKNOWN: 1})
        expression, at = found
        name = self._allowed.name(expression)
        removal = (
            None
            if self._allowed.allows(expression)
            else Removal("not-allowed", {"license": name, "from": evidence})
        )
        return Finding(removal, counts={name: 1}, at=at)

    def _stated(self, record: Mapping[str, Any]) -> list[str]:
        """The expression in each field that has one."""
        expressions = []
        for name in [self.options.field] if self.options.field else FIELDS:
            value = fields.look_up(record, name)
            values = [
                each.get("spdx_id") or each.get("key") or each.get("type")
                if isinstance(each, Mapping)
                else each
                for each in (value if isinstance(value, list) else [value])
            ]
            if stated := [each.strip() for each in values if isinstance(each, str) and is_stated(each)]:
                joined = " AND ".join(f"({each})" for each in stated)
                expressions.append(stated[0] if len(stated) == 1 else joined)
        return expressions

    def judge(self) -> Judge:
        return _Licences()


class _Licences(Judge):
    def account(self) -> Account:
        rows = sorted(self.counts.items(), key=lambda row: (-row[1], row[0]))
        summary = (
            f"Code files that state no licence: {self.counts[UNKNOWN]:,}." if self.counts[UNKNOWN] else ""
        )
        listings = [Listing("Documents by licence", ("Licence", "Documents"), rows[:_LISTED])] if rows else []
        return Account(super().account().values, summary, listings)
