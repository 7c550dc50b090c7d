"""The verdict log, in a directory and in a bucket."""

import os
import random
import tarfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

from mser_ocr.review.verdicts import VerdictConflictError, VerdictKey, VerdictLog
from mser_ocr.tables import log_files
from mser_ocr.tables.output import Output
from tests.review.support import find_hit_ids, open_client, post_json, post_verdict
from tests.support import NEEDS_MINIO, REPOSITORY, query_rows


def make_hit(term):
    return VerdictKey("hash", "rule", str(term), "")._asdict() | {"earlier_hashes": None}


def dismiss_term(log, term):
    return log.record_verdict([make_hit(term)], "dismissed", "reviewer-1", "", 0)


def test_concurrent_reviewers_lose_no_verdict_and_overwrite_none(root):
    if root.startswith("s3://") and not os.environ.get("MINIO"):
        pytest.skip(NEEDS_MINIO)
    output = Output.open(root, create=True)

    def dismiss_all_terms(seed):
        log, sequences = VerdictLog(output), {}
        for term in random.Random(seed).sample(range(16), 16):
            with suppress(VerdictConflictError):
                sequences[term] = dismiss_term(log, term)
        return sequences.items()

    with ThreadPoolExecutor(4) as pool:
        accepted = sorted(item for items in pool.map(dismiss_all_terms, range(4)) for item in items)

    assert [term for term, _ in accepted] == list(range(16))
    assert query_rows(root, "SELECT term::INT, sequence FROM verdicts ORDER BY 1") == accepted


def test_packing_keeps_each_verdict_once_in_fewer_files(root, monkeypatch):
    monkeypatch.setattr(log_files, "_ENTRIES_PER_DIRECTORY", 4)
    output = Output.open(root, create=True)
    for verdict_count in (3, 7, 0, 2):
        log = VerdictLog(output)
        for _ in range(verdict_count):
            dismiss_term(log, log.last_sequence)
        log_files.pack_logs(output)
    dismiss_term(VerdictLog(output), "unpacked")

    assert len(log_files.list_log_files(output)["verdicts"]) == 4
    sequences = query_rows(root, "SELECT sequence FROM verdicts ORDER BY 1")
    assert sequences == [(sequence,) for sequence in range(1, 14)]


@pytest.mark.parametrize("seed", range(3))
def test_undoing_every_step_passes_through_every_earlier_state(tmp_path, seed):
    output, generator = Output.open(str(tmp_path), create=True), random.Random(seed)
    log, steps = VerdictLog(output), []

    def get_state():
        records = VerdictLog(output).list_changes(0)[0]
        columns = ("term", "verdict", "reviewer", "note")
        return sorted(tuple(r[name] for name in columns) for r in records if "verdict" in r)

    for index in range(8):
        hits = [make_hit(term) for term in generator.sample(range(5), generator.randint(1, 3))]
        value = generator.choice(["confirmed", "dismissed", "reopened"])
        state, reviewer = get_state(), generator.choice("AB")
        sequence = log.record_verdict(hits, value, reviewer, f"note {index}", log.last_sequence)
        steps.append((sequence, reviewer, state))
    for sequence, reviewer, state in reversed(steps):
        assert log.undo_step(sequence, reviewer) == 0
        assert get_state() == state
        if sequence == 5:
            query = "SELECT term, verdict, reviewer, note FROM latest_verdicts ORDER BY 1"
            assert query_rows(tmp_path, query) == state
    assert query_rows(tmp_path, "FROM latest_verdicts") == []


def test_an_undo_never_reverts_another_reviewers_verdict(tmp_path):
    output = Output.open(str(tmp_path), create=True)
    log = VerdictLog(output)
    bulk = log.record_verdict([make_hit(1), make_hit(2)], "confirmed", "A", "", 0)
    overruling = VerdictLog(output).record_verdict([make_hit(2)], "dismissed", "B", "", bulk)
    with pytest.raises(VerdictConflictError):
        log.undo_step(overruling, "A")

    assert log.undo_step(bulk, "A") == 1
    assert query_rows(tmp_path, "SELECT term, reviewer FROM latest_verdicts") == [("2", "B")]
    with pytest.raises(VerdictConflictError):
        log.undo_step(bulk, "A")


def test_two_servers_share_verdicts_and_notices_through_a_bucket(output, s3, bucket):
    for path in Path(output.root).rglob("*.*"):
        s3.put_object(
            Bucket=bucket, Key=f"out/{path.relative_to(output.root)}", Body=path.read_bytes()
        )
    remote = Output.open(f"s3://{bucket}/out")
    first, second = open_client(remote), open_client(remote)
    hit_ids = find_hit_ids(second, search="tea")

    assert post_verdict(first, hit_ids, note="看过").json() == {"sequence": 1}
    assert post_verdict(second, hit_ids, "dismissed", reviewer="B").status_code == 409
    assert post_verdict(second, hit_ids, "dismissed", reviewer="B", seen=1).is_success
    assert find_hit_ids(first, verdict="dismissed") == hit_ids
    post_json(second, "/verdicts/2/undo", reviewer="B").raise_for_status()
    post_json(first, "/notices", seller="s1").raise_for_status()

    assert find_hit_ids(second, state="notified") == hit_ids
    query = "SELECT verdict, reviewer, note FROM hits WHERE verdict IS NOT NULL"
    assert query_rows(remote.root, query) == [("confirmed", "reviewer-1", "看过")]
    assert query_rows(remote.root, "SELECT reviewer FROM verdicts WHERE verdict = 'undone'") == [
        ("B",)
    ]


def test_a_verdict_that_was_not_stored_is_not_shown(output):
    client = open_client(output)
    hit_ids = find_hit_ids(client)[:1]
    assert post_verdict(client, hit_ids, reviewer=" ").status_code == 422
    assert post_verdict(client, [*hit_ids, 1]).status_code == 404
    (blocking_file := Path(output.root, "verdicts")).touch()

    assert post_verdict(client, hit_ids).status_code == 503

    blocking_file.unlink()
    assert find_hit_ids(client)[:1] == hit_ids


def test_a_format_1_output_keeps_its_verdicts_and_takes_new_ones_and_notices(tmp_path):
    with tarfile.open(REPOSITORY / "tests/tables/format_1/output.tar.gz") as archive:
        archive.extractall(tmp_path)
    output = Output.open(str(tmp_path / "output"))
    stored = query_rows(output.root, "FROM verdicts ORDER BY sequence")
    client = open_client(output)
    query = "SELECT DISTINCT listing_id, uri, rule, term FROM hits WHERE verdict IS NOT NULL"
    undecided = find_hit_ids(client)
    decided_count = len(find_hit_ids(client, verdict="any")) - len(undecided)
    assert decided_count == len(query_rows(output.root, query)) > 0

    post_verdict(client, undecided, seen=len(stored)).raise_for_status()

    assert query_rows(output.root, "FROM verdicts ORDER BY sequence")[: len(stored)] == stored
    [(seller_id,)] = query_rows(output.root, "SELECT min(seller_id) FROM hits")
    assert "请删除" in post_json(client, "/notices", seller=seller_id).text
