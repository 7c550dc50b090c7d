"""The real engine in its child process."""

import shutil
from contextlib import closing

import pytest

from mser_ocr.errors import UserError
from mser_ocr.models import files
from mser_ocr.models.bigrams import Bigrams
from mser_ocr.pipeline.extract.engine_process import EngineProcess, EngineSpec
from mser_ocr.pipeline.extract.job import run_extract
from mser_ocr.settings import OcrSettings, load_settings
from tests.images import draw_png
from tests.pipeline.faults import inject_decoder_faults
from tests.support import get_image_texts, write_file


def test_an_image_that_crashes_or_hangs_the_engine_costs_one_row(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", inject_decoder_faults(tmp_path)["PYTHONPATH"])
    image = draw_png("全国包邮")
    with closing(EngineProcess(EngineSpec(OcrSettings(device="cpu"), 1, 8, None, 0))) as engine:
        pages = engine.read_images([image + b"crash", image]) + engine.read_images(
            [image + b"hang"]
        )
    assert [page.text or page.error.code for page in pages] == ["crashed", "全国包邮", "timed_out"]


def test_an_assigned_gpu_that_is_absent_is_an_error():
    with pytest.raises(UserError, match="cuda:0"):
        EngineProcess(EngineSpec(OcrSettings(), 1, 60, gpu_address="GPU-made-up", gpu_index=0))


def test_model_files_that_are_symbolic_links_reach_executors(cluster, tmp_path):
    blobs = shutil.copytree(files.SHIPPED, tmp_path / "blobs")
    Bigrams.count(["全国包邮"] * 3).save(blobs)
    (model := tmp_path / "model").mkdir()
    for number, path in enumerate(list(blobs.iterdir())):
        (model / path.name).symlink_to(path.rename(blobs / str(number)))
    write_file(tmp_path / "in/a.png", draw_png("全国包邮"))
    settings = load_settings(None, ocr={"model": model})
    [summary] = run_extract(f"{tmp_path}/in", f"{tmp_path}/out", settings, cluster)
    assert summary.models == {files.compute_fingerprint(settings.ocr): 1}
    assert get_image_texts(tmp_path / "out") == {"a.png": "全国包邮"}
