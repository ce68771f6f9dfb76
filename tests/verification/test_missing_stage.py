import shutil

import pytest
from prose import prose

import fewtok


def test_a_copy_fails_if_the_folder_of_its_certificate_lacks_the_other_stage(tmp_path):
    folder, copy, texts = tmp_path / "out", tmp_path / "copy", prose(30)
    fewtok.train(texts=texts, output=folder, vocab_size=290, max_passes=10, threads=1, phrases=True)
    shutil.copytree(folder, copy, ignore=lambda _, names: [n for n in names if not n.startswith("tokenizer")])
    (folder / "certificate-phrases.safetensors").unlink()
    with pytest.raises(fewtok.CheckFailed, match="`phrases` are missing"):
        fewtok.verify(copy, texts=texts, certificate=folder / "certificate-words.safetensors")
