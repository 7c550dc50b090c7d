import pytest

from mser_ocr.pipeline.audit.repair import repair_audit
from mser_ocr.tables.inventory import MissingFilesError
from tests.shop import Shop

QUERY = """SELECT uri, text, evidence FROM hits, (SELECT count(*) FROM stored_matches)
    UNION ALL SELECT uri, text_norm, NULL FROM history ORDER BY ALL"""


@pytest.mark.parametrize(
    "directory",
    [
        "listing_hits/run=2",
        "matches/run=2",
        "evidence/run=2",
        "rules/run=2",
        "present_audit",
        "archive",
    ],
)
def test_a_lost_file_is_an_error_until_it_is_repaired(tmp_path, cluster, directory):
    shop = Shop(str(tmp_path), cluster)
    shop.show_text("a.jpg", "顶级面料")
    shop.run_night()
    shop.run_compaction()
    shop.show_text("b.jpg", "全网最低")
    shop.run_night()
    expected = shop.query_rows(QUERY)
    lost = shop.output.list_parquet_files(directory)[0].uri
    shop.output.store.delete(lost)

    with pytest.raises(MissingFilesError, match=f"{lost} is missing.*mser-ocr repair"):
        shop.query_rows(QUERY)
    assert list(repair_audit(shop.output, needs_rescan=False))
    shop.run_audit()

    assert shop.query_rows(QUERY) == expected
    assert not list(repair_audit(shop.output, needs_rescan=False))
