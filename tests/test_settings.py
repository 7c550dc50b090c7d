import re

import pytest

from mser_ocr.errors import InputError
from mser_ocr.settings import Settings, load_settings
from tests.support import REPOSITORY

REFERENCE = REPOSITORY / "conf/settings.toml"


def test_the_reference_file_has_every_setting_at_its_default():
    assert load_settings(REFERENCE) == Settings()
    names = re.findall(r"(?m)^(?:# )?(\w+) = ", REFERENCE.read_text("utf-8"))
    assert sorted(names) == sorted(
        n for section in Settings().model_dump().values() for n in section
    )


def test_flags_override_the_file_and_an_invalid_setting_is_named(tmp_path):
    path = tmp_path / "settings.toml"
    path.write_text("[ocr]\nmax_frames = 2\nmax_bytes = 5")
    ocr = load_settings(path, ocr={"max_frames": 3, "max_bytes": None}).ocr
    assert (ocr.max_frames, ocr.max_bytes) == (3, 5)
    path.write_text('[rules]\nplatform_domains = ["https://example.com"]')
    with pytest.raises(InputError, match=r"rules\.platform_domains"):
        load_settings(path)
