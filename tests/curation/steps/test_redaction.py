import random
import re

import pytest
from checked import rows

from experiments import curate_checks as checks
from experiments import curate_planted as planted
from fewtok.curation import curate
from fewtok.redaction.spans import Span, placeholder, redact_text
from fewtok.runtime.errors import InputError

PII, SECRETS = checks.make("pii"), checks.make("secrets")
RANDOM = planted.noise(random.Random(1), 36)
KEY = "gh" + "p_" + RANDOM


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Write to o'hara.j+x@mail.acme.co.uk.", "Write to [EMAIL]."),
        ("请联系li@acme.cn获取", "请联系[EMAIL]获取"),
        (r'"Hi\nbo@acme.org"', r'"Hi\n[EMAIL]"'),
        ("bo@acme.com.Thanks", "[EMAIL].Thanks"),
        ("bo [at] acme [dot] org", "[EMAIL]"),
        ("(415) 555-2671 415.555.2672, 1-800-555-0100", "[PHONE] [PHONE], [PHONE]"),
        ("+44 (0)20 7946 0958 24 hours", "[PHONE] 24 hours"),
        ("to +442079460958 or (020 7946 0958)", "to [PHONE] or ([PHONE])"),
        ("Tel.: 030/901820", "Tel.: [PHONE]"),
        ("from 82.50.72.202:80 and [2a01:4f8::1c]", "from [IP_ADDRESS]:80 and [[IP_ADDRESS]]"),
        ("host 9.2.1.4", "host [IP_ADDRESS]"),
        ("4111 1111 1111 1111 12/27, 3782-822463-10005", "[CARD_NUMBER] 12/27, [CARD_NUMBER]"),
        ("card_number=4111111111111111", "card_number=[CARD_NUMBER]"),
        ("GB82 WEST 1234 5698 7654 32, BE68 5390 0754 7034 BIC", "[IBAN], [IBAN] BIC"),
        ("536-90-4399; SSN 536904399", "[NATIONAL_ID]; SSN [NATIONAL_ID]"),
        (
            "DNI 12345678Z, National Insurance AB 12 34 56 C",
            "DNI [NATIONAL_ID], National Insurance [NATIONAL_ID]",
        ),
    ],
)
def test_personal_data_becomes_a_placeholder_that_stays(text, expected):
    assert PII.conceal(text) == PII.conceal(expected) == expected


@pytest.mark.parametrize(
    "text",
    [
        "bo@example.com git@github.com:a/b icon@2x.png x@self.weight a@b.to() pkg@1.2.3 ftp://bo@acme.org",
        "version 52.31.4.77, Chrome/120.0.60.71, ssh (Abschnitt 9.2.1.4), 1.3.6.1.4.1.311.21, ==24.31.1.7",
        "127.0.0.1 192.168.1.20 255.255.255.0 203.0.113.9 82.50.0.0/16 8.8.8.8 2001:db8::1 2020:10:12",
        "4111 1111 1111 1112, GB83 WEST 1234 5698 7654 32, 000-12-3456, 536904399",
        "4503599627370496 4111111111111111 0.4111111111111111 0x4111111111111111",
        "2001 2002 2003 2008; 01 02 03 04 05; 2024-05-18 01:58:10; 03.04.2021 12 30",
        "ISBN 978-0-306-40615-7, 1 234 567 890, +1.2345678901, x=+14155552671, (1840-1920)",
        "a mobile service (GSM 900/1800), the telephone 1876-1900, phone: 1 200 000",
    ],
)
def test_other_numbers_and_code_are_left_alone(text):
    assert PII.conceal(text) == text


@pytest.mark.parametrize(
    "text",
    [
        *("scores = q@k.mT", "y = x@self.net(z)", "g = a@b.to(device)", "query@key.mT", "y=x@w.net"),
        *("# y = x@self.net(z)", "return hidden@self.net", "weights@inputs.to(device)", "f(A@B.mH)"),
        *("out = h@model.net.weight", "out = hidden@proj.to + bias", "z = attn@v.at[0]", "this@Outer.name()"),
        *("val a = this@MainActivity.app", "out = self.w@state.re", "(a@b.to(c)).sum()", "x@self.ff.net(y)"),
        *("Versions 5.30.22.1 and 5.30.23.4", "## [2.41.33.7] - 2024-05-02", "widget-3.7.103.24.tar.gz"),
        *("Article 12.21.30.4 applies.", "Sections 4.1, 12.21.30.4, and 12.21.31.1 to 12.21.31.9"),
        *("Bump widget from 5.30.22.1 to 5.30.23.4", "2.41.33.7 (2024-05-02)", "2.41.33.7\n=========\n"),
        *("### 2.41.33.7", "[2.41.33.7]: https://acme.org/compare", "widget_3.7.103.24_amd64", "^5.30.22.1"),
        *("a-45.30.22.1-py3-none-any.whl", "org.acme:widget:5.30.22.1", "Widget 3.7.103.24 was released."),
        *("版本5.30.22.1", "Версия 5.30.22.1", "Art. 12.21.30.4", "<version>45.30.22.1</version>"),
        *('__version__ = "45.30.22.1"', "widget~=45.30.22.1", "driver 27.21.14.56", 'is_valid_ip("4.4.4.4")'),
        *('ObjectIdentifier("2.5.29.37")', "[PHONE] 12345678", "[IP_ADDRESS] 9.2.1.4"),
    ],
)
def test_operands_versions_and_sections_are_left_alone(text):
    assert PII.conceal(text) == text


@pytest.mark.parametrize(
    ("frame", "value"),
    [
        *(
            (frame, "ines@firma.de")
            for frame in ("x = 1  # by {}", "author = {}", "{}(Ines)", "{}[1]", "f({})")
        ),
        *(("x = {}", value) for value in ("a@b.org", "jo@web.de", "ines@self.com", "a@b.co.uk", "a@b-c.to")),
        *(("{}", value) for value in ("a@b.to", "ines@self.net", "ines@i.ua", "INES@FIRMA.DE", "i@Firma.De")),
        ("{} / {}", "ines@firma.de"),
        ('send("{}")', "a@b.io"),
        *(
            (frame, "5.30.22.1")
            for frame in (
                *("The attack came from {}.", "{}", "# {}", "Versions differ on {}", "host-{}", "a-{}.log"),
                *("Which version?\n\n{}", "the latest version. {} is down", "{} - 2024-05-02 10:00 GET /"),
                *("## {}:8080", "a stable {}", "ip == {}", "update server {}", "version 2 runs on {}"),
                *("{} and {}", "root@{}", "[{}] - GET", "rule {} port 22"),
            )
        ),
        *(
            (frame, "82.50.72.202")
            for frame in ("## {}", "Update: {}", "version 2.0, {}", "src == {}", "dsl-{}.acme.org")
        ),
        ("{} {} {} {} {} {} {} {} {} {} {} and so on", "020 7946 0958"),
    ],
)
def test_addresses_among_such_signs_still_go(frame, value):
    shown = placeholder("email" if "@" in value else "phone" if " " in value else "ip-address")
    assert PII.conceal(frame.replace("{}", value)) == frame.replace("{}", shown)


def test_a_host_in_a_programs_string_stays_an_address(tmp_path):
    code = 'a = ip("{}")  # it\'s {}\nb = get("http://{}:80/", "{}", "{}")\n'
    text = code.format("82.50.72.202", "82.50.72.202", "82.50.72.9", "82.50.72.202", "2a01:4f8::1c")
    curate(texts=[text, 'She wrote "82.50.72.202" down.'], output=tmp_path / "out", steps="pii")
    assert [row["text"] for row in rows(tmp_path / "out")] == [
        code.format("203.0.113.1", "[IP_ADDRESS]", "203.0.113.2", "203.0.113.1", "2001:db8::3"),
        'She wrote "[IP_ADDRESS]" down.',
    ]


def test_a_chain_of_finds_ends_and_leaves_none():
    def last_letter(text):
        return [Span(match.start(), match.end(), "secret") for match in re.finditer(r"a(?![a-z])", text)]

    assert redact_text("aaa b", [last_letter]) == "[SECRET]" * 3 + " b"
    assert redact_text("b " + "a" * 9 + " b", [last_letter]) == "b [SECRET]"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"é={KEY};", "é=[API_KEY];"),
        (rf"a\n{KEY} b%3D{KEY}", r"a\n[API_KEY] b%3D[API_KEY]"),
        (f'token = "{KEY}"', 'token = "[API_KEY]"'),
        (f"Authorization: Bearer {RANDOM}", "Authorization: Bearer [SECRET]"),
        (f'{{\\"apiKey\\": \\"{RANDOM}\\"}}', '{\\"apiKey\\": \\"[SECRET]\\"}'),
        (f"AWS_SECRET_ACCESS_KEY={RANDOM}/+ab\n", "AWS_SECRET_ACCESS_KEY=[SECRET]\n"),
        ("redis://:Maple@19@db:6379", "redis://:[PASSWORD]@db:6379"),
        ("'password' => 'Maple42!'", "'password' => '[PASSWORD]'"),
        (f"-----BEGIN PRIVATE{' '}KEY-----\n{RANDOM}\n{RANDOM}\nIt is cut.", "[PRIVATE_KEY]\nIt is cut."),
        (f"Cut:\n{RANDOM}\n{RANDOM}\nab==\n-----END PRIVATE{' '}KEY-----", "Cut:\n[PRIVATE_KEY]"),
    ],
    ids=range(10),
)
def test_a_secret_becomes_a_placeholder_that_stays(text, expected):
    assert SECRETS.conceal(text) == SECRETS.conceal(expected) == expected


@pytest.mark.parametrize(
    "text",
    [
        'password = request.form["pw1"]; password: string; password=self.pass2; password = "${DB_PASS_1}"',
        'token = "ClosingParenthesisToken"; secret = read_secret_from_vault_v2; PASSWORD="your-password-1"',
        f"sha256 = '{RANDOM}'; key = '{RANDOM}'; {'gh' + 'p_'}{'x' * 36}",
        "https://user:password@acme.org smb://usuario:senha@servidor/ http://acme.org:8080/a@b",
        f'if line == "-----BEGIN PRIVATE{" "}KEY-----": read_the_following_lines_as_a_key()',
    ],
    ids=range(5),
)
def test_code_about_secrets_is_left_alone(text):
    assert SECRETS.conceal(text) == text


def test_options():
    text = "bo@acme.org 030 12345678"
    assert checks.make("pii", kinds=("phone",), regions=("de",)).conceal(text) == "bo@acme.org [PHONE]"
    with pytest.raises(InputError, match=r"kinds is .*each item 'email' or 'phone'"):
        checks.make("pii", kinds=("name",))
    with pytest.raises(InputError, match="ISO 3166"):
        checks.make("pii", regions=("Germany",))


def test_a_run_counts_by_kind_and_echoes_nothing(tmp_path):
    texts = [f"Mail bo@acme.org or al@acme.org with {KEY}.", "Nothing here."]
    result = curate(texts=texts, output=tmp_path / "out", steps="pii,secrets", threads=1)
    assert result.manifest["steps"]["pii"]["counts"] == {"email": 2}
    assert result.manifest["steps"]["secrets"]["counts"] == {"api-key": 1}
    assert rows(tmp_path / "out" / "kept")[0]["text"] == "Mail [EMAIL] or [EMAIL] with [API_KEY]."
    written = "".join(path.read_text() for path in (tmp_path / "out").rglob("*") if path.is_file())
    assert "acme" not in written and RANDOM[:12] not in written
