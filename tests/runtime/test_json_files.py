import json

import msgspec
import pytest

from fewtok.runtime.errors import DamagedFile, LaterFile
from fewtok.runtime.json_files import Count, JsonFormat, Number, convert

FORMAT = JsonFormat("format", "fewtok-sample", 2, "Make it again.")


class Part(msgspec.Struct):
    size: Count
    note: str | None = None

    def __post_init__(self):
        if self.size == 13:
            raise ValueError("the size is unlucky")


class Sample(msgspec.Struct):
    parts: list[Part]
    share: Number = 0.5


def test_a_record_keeps_what_it_declares():
    found = convert({"parts": [{"size": 3, "later": 1, "note": "caf\udce9"}], "share": 1}, Sample)
    assert found == Sample([Part(3, "caf\udce9")], 1.0)


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        *(({"parts": [{"size": 3}, {"size": bad}]}, "'parts[1].size' is missing or wrong (expected int")
          for bad in (True, -1, 2**63, 3.0, None)),
        ({"parts": [{}]}, "'parts[0].size' is missing or wrong."),
        ({}, "'parts' is missing or wrong."),
        ({"parts": [], "share": float("nan")}, "'share' is missing or wrong"),
        ({"parts": [{"size": 13}]}, "in 'parts[0]', the size is unlucky."),
        ({"version": "1"}, "'version' is missing or wrong"),
        ({"format": "other"}, 'it lacks "format": "fewtok-sample"'),
    ],
)  # fmt: skip
def test_an_error_names_the_file_the_field_and_the_remedy(fields, reason, tmp_path):
    (path := tmp_path / "sample.json").write_text(json.dumps(FORMAT.heading | fields))
    with pytest.raises(DamagedFile) as caught:
        FORMAT.read(path, Sample)
    assert str(caught.value).startswith(f"{path} is damaged: {reason}")
    assert str(caught.value).endswith("Make it again.")


def test_a_later_version_is_no_damage(tmp_path):
    (path := tmp_path / "sample.json").write_text(json.dumps(FORMAT.heading | {"version": 3}))
    with pytest.raises(LaterFile, match="sample format 3"):
        FORMAT.read(path, Sample)
