import re
from collections import Counter

import pytest
from checked import reasons, run

from experiments import curate_checks as checks
from fewtok.curation.step import Page
from fewtok.curation.steps import license
from fewtok.curation.steps.license import AllowList
from fewtok.runtime.errors import InputError


@pytest.mark.parametrize(
    ("allow", "expression", "allowed"),
    [
        ("mit", "GPL-2.0-only OR MIT", True),
        ("MIT", "GPL-2.0-only AND MIT", False),
        ("MIT,Zlib", "Zlib and (GPL-3.0+ or mit)", True),
        ("MIT", "MIT OR Zlib AND GPL-2.0", True),
        ("Apache-2.0", "Apache-2.0 WITH LLVM-exception", True),
        ("GPL-2.0-only WITH Classpath-exception-2.0", "GPL-2.0 WITH Classpath-exception-2.0", True),
        ("GPL-2.0-only WITH Classpath-exception-2.0", "GPL-2.0", False),
        ("permissive", "Apache License v2.0 with LLVM Exceptions", True),
        ("permissive", "Apache-2.0 WITH Commons-Clause", False),
        ("permissive", "MIT with no military use", False),
        ("permissive", "MIT WITH AdditionRef-Ours", False),
        ("permissive", "MIT OR Apache-2.0 WITH Commons-Clause", True),
        ("Apache-2.0 WITH Commons-Clause", "Apache-2.0 with commons clause", True),
        ("Apache-2.0,Commons-Clause", "Apache-2.0 WITH Commons-Clause", True),
        ("GPL-3.0-only", "GPLv2 or later", True),
        ("GPL-3.0-only", "GPL-2.0", False),
        ("GPL-2.0-only", "GPL-3.0-or-later", False),
        ("BSD-*", "BSD-3-Clause", True),
        ("permissive", "Apache License, Version 2.0", True),
        ("permissive", "The MIT License/GPL", True),
        ("permissive", "CC-BY-NC-4.0", False),
        ("LicenseRef-Ours", "LicenseRef-ours", True),
        *(("MIT", broken, False) for broken in ("MIT OR", "(MIT", "MIT)", "()", "MIT AND OR MIT", "(" * 999)),
    ],
)
def test_expressions(allow, expression, allowed):
    assert AllowList(allow.split(",")).allows(expression) == allowed


def test_a_misspelt_allow_list_is_refused():
    with pytest.raises(InputError, match=r"did you mean Apache-2\.0"):
        AllowList(["Apahce-2.0"])


@pytest.mark.parametrize(
    ("notice", "expected"),
    [
        ("under the terms of the GNU General\n * Public License, version 2.", "GPL-2.0-only"),
        ("Released under the AGPLv3 or later", "AGPL-3.0-or-later"),
        ("Dual licensed under the MIT license and the GPL.", "GPL OR MIT"),
        ("Licensed under the Apache License, Version 2.0", "Apache-2.0"),
        ("Parses names such as GPL", None),
    ],
)
def test_notices(notice, expected):
    found = license.find_notices(f"/* {notice} */\nint x;\n")
    assert (found and found[0]) == expected


def test_a_file_outranks_its_record_and_only_code_can_be_unknown():
    code, gpl = {"path": "a.c"}, "Distributed under the terms of the GNU GPL."
    pages = [
        Page("/* SPDX-License-Identifier: MIT */", fields=code | {"license": "GPL-2.0"}),
        Page(f"// {gpl}", fields=code | {"license": "MIT"}),
        Page("int x;", fields=code | {"licenses": ["MIT", "GPL-2.0"]}),
        Page('tag = "SPDX-License-Identifier: GPL-2.0"', fields=code | {"license": {"spdx_id": "MIT"}}),
        Page("int x;", fields=code | {"license": "NOASSERTION"}),
        Page(f"Emacs is an editor. {gpl}"),
    ]
    assert reasons("license", pages) == [None, "not-allowed", "not-allowed", None, None, None]
    assert reasons("license", pages[4:], unknown="remove") == ["unknown", None]


@pytest.mark.parametrize(
    ("head", "fields"),
    [
        ("SPDX-License-Identifier: Apache-2.0 WITH Commons-Clause", {}),
        ("SPDX-License-Identifier: Apache-2.0, Commons-Clause", {}),
        ("SPDX-License-Identifier: Apache-2.0/Commons-Clause", {}),
        ('Licensed under the Apache License, Version 2.0\n# "Commons Clause" License Condition v1.0', {}),
        ("Licensed under the MIT license, with the\n# Commons Clause.", {}),
        ("", {"license": "MIT with Commons Clause"}),
        ("SPDX-License-Identifier: MIT", {"license": "MIT WITH Commons-Clause"}),
        ("", {"license": "MIT", "detected_licenses": ["MIT", "LicenseRef-scancode-commons-clause"]}),
    ],
)
def test_the_commons_clause_holds_wherever_it_is_stated(head, fields):
    pages = [Page(f"# {head}\nx = 1\n", fields={"path": "a.py"} | fields)]
    assert reasons("license", pages) == ["not-allowed"]
    assert reasons("license", [Page("An essay on MIT with the Commons Clause.")]) == [None]


def test_the_account_names_licences_and_nothing_else():
    texts = [{"text": "x", "terms": terms} for terms in ("mit", "MIT License", "ask bo at home")]
    account = run("license", texts, field="terms")
    assert (account["counts"], account["reasons"]) == ({"MIT": 2, "unrecognised": 1}, {"not-allowed": 1})


def test_the_code_corpus_against_the_counts_of_its_sources(data):
    """Its notes count the files by the first GNU licence that they name on one line."""
    named, found = Counter(), Counter()
    for page in checks.records(data / "code.jsonl.zst"):
        if phrase := re.search(r"GNU (Lesser |Library )?General Public License", page.text):
            key = page.fields["project"], "LGPL" if phrase[1] else "GPL"
            named[key] += 1
            found[key] += key[1] in re.findall(r"\w+", (license.find_notices(page.text) or [""])[0])
    assert named == {("gnulib", "GPL"): 26, ("gnulib", "LGPL"): 103, ("ruby", "GPL"): 1}
    assert found == named
