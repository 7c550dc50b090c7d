"""The Spark properties that the jobs set. Under spark-submit, the user's take precedence."""

import os
import shutil
import sys
from pathlib import Path

from pyspark import SparkConf, SparkContext

from mser_ocr.errors import UserError

_LOG_CONFIGURATION = Path(__file__).with_name("log4j2.properties")
_METASTORE_PROPERTIES = ("hive.metastore.uris", "javax.jdo.option.ConnectionURL")


def build_conf(scratch_directory: str, *, is_submitted: bool) -> SparkConf:
    """Launches the JVM, unless spark-submit has."""
    launch_conf = SparkConf()
    if not is_submitted:
        _require_java()
        os.environ["PYSPARK_PYTHON"] = sys.executable
        os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
        launch_conf.setAppName("mser-ocr").setMaster("local[*,4]")
        launch_conf.set("spark.ui.enabled", "false").set("spark.driver.memory", "2g")
        launch_conf.set(
            "spark.driver.defaultJavaOptions",
            f"-Dlog4j2.configurationFile={_LOG_CONFIGURATION.as_uri()}",
        )
    # A SparkConf contains the user's properties only if the JVM is already running.
    SparkContext._ensure_initialized(conf=launch_conf)
    conf = SparkConf().setAll(launch_conf.getAll()).set("spark.ui.showConsoleProgress", "false")
    if is_submitted:
        conf.setIfMissing("spark.log.level", "WARN")
    if _has_metastore(conf):
        conf.setIfMissing("spark.sql.catalogImplementation", "hive")
    elif not conf.contains("spark.sql.catalogImplementation"):
        conf.setIfMissing("spark.sql.warehouse.dir", scratch_directory)
    return conf


def _has_metastore(conf: SparkConf) -> bool:
    """Hive support without a metastore would create `metastore_db` in the working directory."""
    jvm = SparkContext._jvm
    assert jvm is not None
    class_loader = jvm.Thread.currentThread().getContextClassLoader()
    return class_loader.getResource("hive-site.xml") is not None or any(
        name.endswith(_METASTORE_PROPERTIES) for name, _ in conf.getAll()
    )


def _require_java() -> None:
    home = os.environ.get("JAVA_HOME")
    if not shutil.which(f"{home}/bin/java" if home else "java"):
        raise UserError(
            "Spark needs Java 17 or later, and none was found. Install it (Debian and Ubuntu: "
            "`apt install openjdk-17-jre-headless`; macOS: `brew install openjdk@17`) "
            "or set JAVA_HOME."
        )
