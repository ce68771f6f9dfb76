"""The domains' own flags, for the commands that still list theirs in a `TypedDict`."""

from dataclasses import fields
from typing import Any

from fewtok.cli.options import option
from fewtok.domains.options import DomainOptions
from fewtok.options import flag_of


def domain_flag(name: str) -> Any:
    flag = flag_of(next(each.type for each in fields(DomainOptions) if each.name == name))
    assert flag
    return option(str(flag.metavar), flag.help, flag.panel, flag.default or False)
