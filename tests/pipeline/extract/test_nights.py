"""Which images each night reads, and what it removes from a directory."""

import os
from pathlib import Path

import pytest

from mser_ocr.errors import SafetyStop, UserError
from tests.nights import InProcessCluster, Marketplace, encode_image
from tests.support import write_file

UNUSUAL_NAME = "主图 1+#%20.JPG"


def test_only_new_and_changed_images_are_read(root):
    market = Marketplace(root, InProcessCluster())
    market.upload("in/a.jpg", "全国包邮")
    market.upload(f"in/deep/er/{UNUSUAL_NAME}", "厂家直销")
    market.upload("in/no-extension", "新款上市")
    market.upload("in/.hidden/b.jpg")
    write_file(f"{root}/in/broken.jpg", b"<html>")
    write_file(f"{root}/in/notes.txt", "x")
    first = market.extract()
    assert (first.ok, first.errors, first.skipped) == (3, {"not_an_image": 1}, 2)
    expected = {UNUSUAL_NAME: "厂家直销", "no-extension": "新款上市", "broken.jpg": "not_an_image"}
    assert market.extract().planned == 0
    for text in ("限时特价", "全国包邮"):
        market.upload("in/a.jpg", text)
        assert market.extract().planned == 1
        assert market.get_images() == expected | {"a.jpg": text}
    market.delete("in/a.jpg")
    assert market.extract().removed == 1
    assert market.get_images() == expected
    market.upload("in/a.jpg", "全国包邮")
    market.extract()
    assert market.get_images() == expected | {"a.jpg": "全国包邮"}


def test_an_incomplete_directory_removes_nothing(market):
    for name in ("in/a", "in/b", "in/c", "in-other/d"):
        market.upload(f"{name}.jpg")
    market.extract("in-other")
    assert market.extract().removed == 0
    with pytest.raises(UserError, match="no images"):
        market.extract("mistyped")
    for name in "abc":
        market.delete(f"in/{name}.jpg")
    write_file(f"{market.root}/in/a.txt", "a label file, not a manifest")
    with pytest.raises(SafetyStop, match="lacks 3 of the 3 images"):
        market.extract()
    assert len(market.get_images()) == 4
    assert market.extract(max_removed_share=1).removed == 3
    assert list(market.get_images()) == ["d.jpg"]


def test_a_directory_removes_what_a_subdirectory_run_read(market):
    for name in ("in/sub/a", "in/sub/b", "in/c"):
        market.upload(f"{name}.jpg")
    market.extract("in/sub")
    market.delete("in/sub/a.jpg")
    market.extract("in")
    assert sorted(market.get_images()) == ["b.jpg", "c.jpg"]


def test_images_under_a_dangling_link_are_kept(market):
    root = Path(market.root)
    for name in ("in/a", "in/b", "in/c", "in/mount-2/d", "disk/deep/e"):
        market.upload(f"{name}.jpg")
    (root / "in/mount").symlink_to(root / "disk")
    market.extract()
    (root / "disk").rename(root / "unmounted")
    market.delete("in/mount-2/d.jpg")
    assert market.extract().removed == 1
    assert market.get_images()["e.jpg"] == "disk/deep/e.jpg"
    (root / "unmounted").rename(root / "disk")
    assert market.extract().planned == 0
    assert sorted(market.get_images()) == ["a.jpg", "b.jpg", "c.jpg", "e.jpg"]


def test_an_output_inside_a_linked_input_is_not_read(market):
    root = Path(market.root)
    market.upload("a.jpg")
    market.upload("out/evidence/crop.jpg")
    root.with_name(f"{root.name}-link").symlink_to(root)
    market.extract(f"../{root.name}-link")
    assert list(market.get_images()) == ["a.jpg"]


def test_an_input_inside_the_output_is_read(market):
    market.upload("out/photos/a.jpg")
    assert market.extract("out/photos").ok == 1


def test_copies_are_read_once(root):
    market = Marketplace(root, InProcessCluster())
    for number in range(5):
        market.upload(f"in/{number}.jpg", "全国包邮")
    summary = market.extract(shard_size=1 if root.startswith("s3") else 5)
    assert (summary.ok, summary.engine_reads) == (5, 1)
    assert set(market.get_images().values()) == {"全国包邮"}


def test_images_with_one_etag_and_size_get_their_own_text(root):
    market = Marketplace(root, InProcessCluster())
    market.upload("a.jpg", "全国包邮")
    market.upload("b.jpg", "厂家直销")
    size = len(encode_image("全国包邮"))
    market.export("m.csv", f"a.jpg,same,{size} b.jpg,same,{size}", "uri,etag,size")
    market.extract("m.csv")
    assert market.get_images() == {"a.jpg": "全国包邮", "b.jpg": "厂家直销"}
    assert market.extract("m.csv").shards == 0


def test_a_new_model_reads_again_only_with_reread(market):
    market.upload("in/a.jpg")
    market.extract()
    market.compact()
    assert market.extract(fingerprint="new").planned == 0
    assert market.extract(fingerprint="new", reread=True).models == {"new": 1}
    assert market.extract(fingerprint="new", reread=True).planned == 0


def test_a_file_that_changes_after_planning_is_stored_with_its_own_version(market, monkeypatch):
    market.upload("in/a.jpg", "旧的")
    path = Path(market.root, "in/a.jpg")
    status = path.stat()
    with monkeypatch.context() as patch:
        patch.setattr(market.cluster, "count_task_slots", lambda: market.upload("in/a.jpg") or 1)
        market.extract()
    market.upload("in/a.jpg", "旧的")
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    market.extract()
    assert market.get_images() == {"a.jpg": "旧的"}
