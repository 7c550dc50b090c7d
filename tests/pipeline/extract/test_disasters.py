"""Kills, races and crashes, through the commands that a scheduler would call."""

import json
import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from threading import Barrier

import psutil
import pytest

from mser_ocr.errors import UserError
from mser_ocr.pipeline.extract.job import ExtractJob
from mser_ocr.storage.local import LocalStore
from tests.nights import FakeEngine, InProcessCluster, Marketplace
from tests.pipeline.faults import inject_decoder_faults, wait_for_parts, write_slow_images
from tests.support import BIN, NEEDS_MINIO, REPOSITORY, get_image_texts, query_rows, run_cli


def count_stored_rows(output):
    return query_rows(output, "SELECT count(*) FROM stored_images")[0][0]


def test_a_killed_command_resumes_with_another_model(tmp_path, market):
    expected = write_slow_images(tmp_path, 6)
    command = [BIN / "mser-ocr", "extract", tmp_path / "in", market.output, "--shard-size", "1"]
    env = os.environ | inject_decoder_faults(tmp_path)
    job = subprocess.Popen(command, env=env, cwd=tmp_path, stderr=subprocess.PIPE, text=True)
    finished = {part: part.read_bytes() for part in wait_for_parts(job, market.output, 1)}
    for process in [psutil.Process(job.pid), *psutil.Process(job.pid).children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    assert "Warning" not in job.communicate()[1]
    assert job.returncode == -signal.SIGKILL
    assert count_stored_rows(market.output) < 6
    market.extract()
    assert get_image_texts(market.output) == expected
    assert count_stored_rows(market.output) == 6
    assert all(part.read_bytes() == data for part, data in finished.items())
    assert market.query("SELECT count(DISTINCT model) FROM images") == [(2,)]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in", "out", "site"]


def test_an_abandoned_run_leaves_its_images_to_the_next(market, monkeypatch):
    for name in "abc":
        market.upload(f"in/{name}")
    read_image, calls = FakeEngine.read_image, iter([True, False])
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(
            FakeEngine,
            "read_image",
            lambda *a: read_image(*a) if next(calls) else raise_interrupt(),
        )
        market.extract(shard_size=1)
    assert market.extract(abandon_unfinished=True).planned == 2
    summary = json.loads(Path(market.output, "runs/extract/run=1/summary.json").read_text())
    assert (summary["ok"], summary["abandoned"]) == (1, 2)
    assert len(market.get_images()) == count_stored_rows(market.output) == 3


def raise_interrupt():
    raise KeyboardInterrupt


@pytest.mark.skipif("MINIO" not in os.environ, reason=NEEDS_MINIO)
def test_two_drivers_that_plan_one_run_add_no_duplicates(bucket, monkeypatch):
    market = Marketplace(f"s3://{bucket}", InProcessCluster())
    for number in range(6):
        market.upload(f"in/{number}")
    draft_plan, barrier = ExtractJob.draft_plan, Barrier(2, timeout=120)

    def draft_plan_in_step(job, run):
        plan = draft_plan(job, run)
        if run == 1:
            barrier.wait()
        return plan

    monkeypatch.setattr(ExtractJob, "draft_plan", draft_plan_in_step)
    with ThreadPoolExecutor(2) as pool:
        summaries = list(pool.map(lambda size: market.extract(shard_size=size), [1, 2]))
    assert sorted((summary.run, summary.planned) for summary in summaries) == [(1, 6), (2, 0)]
    assert len(market.get_images()) == count_stored_rows(market.output) == 6


def test_a_missing_bucket_stops_the_run_before_it_is_planned(s3, market):
    market.export("m.csv", "s3://no-such-bucket/a.jpg,x,1", "uri,etag,size")
    with pytest.raises(UserError, match="the bucket no-such-bucket does not exist"):
        market.extract("m.csv")
    assert not Path(market.output, "runs").exists()


def test_without_java_the_message_says_what_to_install(tmp_path):
    env = {"PATH": str(BIN), "JAVA_HOME": ""}
    result = run_cli("extract", REPOSITORY / "examples/images", tmp_path, env=env, status=1)
    assert "openjdk-17" in result.stderr
    assert "Traceback" not in result.stderr


def test_an_output_whose_store_ignores_conditional_writes_is_refused(market, monkeypatch):
    market.upload("in/a")
    with monkeypatch.context() as patch, pytest.raises(UserError, match="conditional writes"):
        patch.setattr(LocalStore, "create", lambda s, uri, data: not s.replace(uri, BytesIO(data)))
        market.extract()
    assert list(Path(market.output).iterdir()) == []
