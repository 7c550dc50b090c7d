import shutil

from mser_ocr.pipeline.publish.job import run_publish
from mser_ocr.settings import Settings, SparkSettings
from tests.shop import Shop


def test_spark_sql_stores_the_same_night_as_duckdb(tmp_path, cluster):
    shop = Shop(str(tmp_path / "duckdb"), cluster)
    for name in ("reencoded", "fixed", "delisted", "corrupt", "medicine", "joined"):
        shop.show_text(name, f"消炎{name}")
        if name != "joined":
            shop.list_image(name, name, category="药品" if name == "medicine" else "食品")
    shop.run_night()
    shop.record_verdict("listing_id = 'reencoded'", "confirmed")
    shop.show_text("copy", "消炎copy")
    shop.list_image("reencoded", "copy", category="食品")
    shop.show_text("fixed", "面料")
    shop.end_listing("delisted")
    shop.fail_reading("corrupt", "not_an_image", "other bytes")
    shop.list_image("joined", "joined")
    for name in ("reencoded", "delisted"):
        shop.drop_image(name)
    shop.run_extract()
    shutil.copytree(tmp_path / "duckdb", tmp_path / "spark")
    spark_settings = Settings(spark=SparkSettings(sql_engine="spark"))

    def finish_night(shop):
        summary = shop.run_audit()
        run_publish(shop.output, shop.settings, cluster)
        query = "SELECT t::TEXT FROM (SELECT * {} FROM read_parquet('{}/*/*.parquet')) t ORDER BY 1"
        warehouse = shop.output.get_uri("warehouse")
        return (
            summary.states,
            shop.query_rows("SELECT listing_id, state, verdict, unreadable FROM hits ORDER BY 1"),
            shop.query_rows(query.format("EXCEPT (since, fixed_at)", f"{warehouse}/hits")),
            shop.query_rows(query.format("", f"{warehouse}/listing_text")),
        )

    expected = finish_night(shop)
    assert expected[:2] == (
        {"new": 0, "open": 3, "returned": 0, "fixed": 1, "delisted": 1},
        [
            ("corrupt", "open", None, True),
            ("joined", "open", None, False),
            ("reencoded", "open", "confirmed", False),
        ],
    )
    assert finish_night(Shop(str(tmp_path / "spark"), cluster, spark_settings)) == expected
