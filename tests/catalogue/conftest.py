import pytest

from mser_ocr.pipeline.extract.input import open_input
from mser_ocr.pipeline.spark import Cluster
from mser_ocr.pipeline.sql.engines import open_session
from mser_ocr.settings import Settings
from mser_ocr.storage.uris import to_absolute_uri
from mser_ocr.tables.output import Output


@pytest.fixture
def load_input(tmp_path):
    """Return INPUT's rows, sorted, as tuples of `select`. `load_input.report` has the counts."""

    def load_rows(
        source,
        select="listing_id, uri",
        *,
        output=tmp_path / "out",
        hosts=("*.example",),
        had_images=False,
        cluster=None,
        **options,
    ):
        engine = {"sql_engine": "spark" if cluster else "duckdb"}
        settings = Settings(input=options, http={"image_hosts": hosts}, spark=engine)
        output = Output.open(str(output), create=True)
        source = open_input(to_absolute_uri(str(source)), output, settings, had_images=had_images)
        with open_session(output, settings, cluster or Cluster()) as session:
            load_rows.report = source.register(session, "input")
            rows = session.fetch_rows(f"SELECT {select} FROM input ORDER BY ALL NULLS LAST")
        return [tuple(row.values()) for row in rows]

    return load_rows
