import os
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO
from itertools import permutations

import pytest

from mser_ocr.errors import UserError
from mser_ocr.settings import S3Settings
from mser_ocr.storage.base import FetchError
from mser_ocr.storage.local import LocalStore
from mser_ocr.storage.probe import probe_conditional_writes
from mser_ocr.storage.s3 import S3Store
from mser_ocr.storage.stores import Stores
from mser_ocr.storage.uris import to_absolute_uri
from tests.support import NEEDS_MINIO, write_file


def test_a_name_is_created_once_and_can_be_replaced(root):
    store, uri = Stores().get_store(root), f"{root}/a/图 +%#.bin"
    probe_conditional_writes(store, root)
    assert store.create(uri, b"first")
    assert not store.create(uri, b"second")
    blob = store.get(uri)
    assert (blob.data, store.get_range(uri, 1, 3)) == (b"first", b"ir")
    assert store.get_if_modified(uri, blob.etag) is None
    with pytest.raises(FetchError, match="the limit is 4"):
        store.get(uri, max_bytes=4)
    store.replace(uri, BytesIO(b"third"))
    assert store.get_if_modified(uri, "earlier").data == b"third"
    assert list(store.walk(root)) == [store.stat(uri)]
    assert store.list_directories(root) == ["a"]


def test_one_racing_writer_wins(root):
    if root.startswith("s3") and "MINIO" not in os.environ:
        pytest.skip(NEEDS_MINIO)
    store, uri = Stores().get_store(root), f"{root}/plan"
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda n: store.create(uri, bytes([n]) * 9999), range(8)))
    assert sum(results) == 1
    assert store.get(uri).data == bytes([results.index(True)]) * 9999


def test_a_long_listing_is_split_by_directory_and_yields_each_key_once(s3, bucket):
    keys = ["in/top", "in//blank", "in/a.jpg", "in/a0", "in/a/deep/er/1", "in/a/deep/er/2"]
    keys += [f"in/a/{name}" for name in "123456"] + [f"in/图 +%/{n}/x" for n in range(9)]
    if "MINIO" in os.environ:
        keys.remove("in//blank")  # MinIO refuses this key
    for key in (*keys, "in/marker/", "inside/other"):
        s3.put_object(Bucket=bucket, Key=key)
    store, prefixes = S3Store(S3Settings()), set()

    def limit_page_size(params, **_):
        params["MaxKeys"] = 8
        prefixes.add(params["Prefix"])

    store._client.meta.events.register("provide-client-params.s3.ListObjectsV2", limit_page_size)
    listed = [file.uri.split("/", 3)[3] for file in store.walk(f"s3://{bucket}/in")]
    assert sorted(listed) == sorted(keys)
    assert {"in/a/", "in/图 +%/"} <= prefixes
    assert "in/图 +%/0/" not in prefixes  # the subdirectories exceed one page, so it is not split


def test_oss_uris_keep_their_scheme(bucket):
    write_file(f"s3://{bucket}/in/a.jpg", b"image")
    root = to_absolute_uri(f"OSS://key:secret@{bucket}.oss-cn-hangzhou.aliyuncs.com/in/")
    store = Stores().get_store(root)
    [file] = store.walk(root)
    assert (file.uri, store.get(file.uri).data) == (f"oss://{bucket}/in/a.jpg", b"image")


def test_oss_uris_are_never_sent_to_aws(monkeypatch):
    """Creating a client sends no request."""
    monkeypatch.delenv("AWS_ENDPOINT_URL")
    with pytest.raises(UserError, match=r"OSS_ENDPOINT=https://s3\.oss-"):
        S3Store(S3Settings(), "oss")


def test_loops_broken_links_and_gbk_names_are_listed(tmp_path):
    (tmp_path / "loop").symlink_to(tmp_path)
    (tmp_path / "self").symlink_to("self")
    (tmp_path / "broken").symlink_to("nowhere")
    (tmp_path / os.fsdecode("主图.jpg".encode("gbk"))).write_bytes(b"x")
    *links, image = sorted(LocalStore().walk(str(tmp_path)), key=lambda file: file.size or 0)
    assert sorted(links) == [(f"{tmp_path}/{name}", None, None) for name in ("broken", "self")]
    assert LocalStore().get(image.uri.encode().decode()).data == b"x"


def test_directories_linked_to_each_other_are_listed_once(tmp_path):
    for name in (*"abcdef", ".hidden"):
        write_file(tmp_path / name / "1.jpg", b"x")
    for source, target in permutations("abcdef", 2):
        (tmp_path / source / f"0-{target}").symlink_to(tmp_path / target)
    (tmp_path / "visible").symlink_to(".hidden")
    uris = sorted(file.uri for file in LocalStore().walk(str(tmp_path)))
    assert uris == [f"{tmp_path}/{name}/1.jpg" for name in (*"abcdef", "visible")]
