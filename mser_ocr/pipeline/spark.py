"""The Spark application: its context, its size, and running tasks on its executors."""

import logging
import os
import tempfile
import time
import uuid
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, wait
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from threading import Thread
from typing import Self
from zipfile import ZipFile

from py4j.protocol import Py4JError
from pyspark import SparkContext, SparkFiles
from pyspark.errors import PySparkException
from pyspark.sql import SparkSession
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TextColumn

from mser_ocr.errors import UserError
from mser_ocr.pipeline.spark_conf import build_conf
from mser_ocr.pipeline.task_errors import TaskErrors, TaskFailure, convert_spark_errors

log = logging.getLogger(__name__)
_MAX_ROUNDS = 3
# The executor count is final once it has not grown for this long.
_REGISTRATION_SECONDS = 3

# PySpark imports pandas and checks its version, but the jobs use only Arrow.
warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")


class Cluster:
    """spark-submit's application if there is one, or else a local one that starts on first use."""

    def __init__(self) -> None:
        self._is_submitted = "PYSPARK_GATEWAY_PORT" in os.environ
        self._resources = ExitStack()

    def __enter__(self) -> Self:
        if self._is_submitted:
            # YARN's cluster mode fails an application that creates its context late, or never.
            _ = self.context
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    @property
    def is_local(self) -> bool:
        return not self._is_submitted or str(self.context.master).partition("[")[0] == "local"

    @cached_property
    def context(self) -> SparkContext:
        try:
            context = SparkContext(
                conf=build_conf(self._scratch_directory, is_submitted=self._is_submitted)
            )
        except PySparkException as error:
            raise UserError(f"Spark did not start; it needs Java 17 or later. {error}") from error
        except Py4JError as error:
            reason = str(error).partition("\n\tat ")[0]
            raise UserError(f"Spark did not start. {reason}") from error
        self._resources.callback(context.stop)
        return context

    @cached_property
    def spark(self) -> SparkSession:
        """Has Hive support if a metastore is configured."""
        return SparkSession(self.context)

    @cached_property
    def _scratch_directory(self) -> str:
        return self._resources.enter_context(tempfile.TemporaryDirectory(prefix="mser-ocr-"))

    def count_task_slots(self) -> int:
        """The number of tasks that can run at once when all executors have registered."""
        conf = self.context.getConf()

        def get_integer(name: str, default: int = 0) -> int:
            return int(conf.get(f"spark.{name}") or default)

        if self.is_local:
            return max(1, self.context.defaultParallelism // get_integer("task.cpus", 1))
        executor_count = get_integer("executor.instances")
        if conf.get("spark.dynamicAllocation.enabled", "").lower() == "true":
            executor_count = get_integer("dynamicAllocation.maxExecutors", 100)
        core_count = get_integer("cores.max") or executor_count * get_integer("executor.cores", 1)
        return max(1, (core_count or self._wait_for_cores()) // get_integer("task.cpus", 1))

    def _wait_for_cores(self) -> int:
        """`defaultParallelism` is 2 until executors register, whatever the cluster's size."""
        with convert_spark_errors():
            self.context.parallelize([0], 1).count()  # blocks until the first executor registers
        core_count = 0
        while core_count < (core_count := self.context.defaultParallelism):
            time.sleep(_REGISTRATION_SECONDS)
        return core_count

    def ship_files(self, name: str, paths: Mapping[str, Path]) -> None:
        """Send `paths`, by relative path, to executors. `get_shipped_directory(name)` has them.

        `addFile` would name a symbolic link after its target. `name` must identify the contents.
        """
        archive_path = Path(self._scratch_directory, f"{name}.zip")
        if not archive_path.exists():
            with ZipFile(archive_path, "w", strict_timestamps=False) as archive:
                for relative_path, path in paths.items():
                    archive.write(path, relative_path)
            self.context.addArchive(archive_path.as_uri())

    def run_shards(
        self, title: str, list_remaining: Callable[[], Sequence[int]], work: Callable[[int], None]
    ) -> None:
        """Call `work` on executors for each shard until none remains. It must be idempotent."""
        failure = ""
        for _ in range(_MAX_ROUNDS):
            if not (shards := list_remaining()):
                return
            try:
                self.run_tasks(shards, work, title)
            except TaskFailure as error:
                failure = str(error)
                log.warning("A task failed on every attempt; retrying the unfinished shards")
        if list_remaining():
            raise UserError(f"the run is unfinished; the same command resumes it. {failure}")

    def run_tasks[T, R](
        self, tasks: Sequence[T], work: Callable[[T], R], title: str | None = None
    ) -> list[R]:
        """Return `work(task)` for each task, in order. A `title` shows a progress bar.

        A UserError in a task cancels the others and is raised here with its own type.
        """
        if not tasks:
            return []
        context, job_group = self.context, uuid.uuid4().hex
        errors, finished_count = TaskErrors(context), context.accumulator(0)

        def run_partition(partition: Iterable[T]) -> Iterator[R]:
            with errors.capture():
                for task in partition:
                    yield work(task)
                    finished_count.add(1)

        results: Future[list[R]] = Future()

        def collect_results() -> None:
            try:
                context.setJobGroup(job_group, title or "mser-ocr")
                with convert_spark_errors():
                    partitions = context.parallelize(tasks, len(tasks))
                    results.set_result(partitions.mapPartitions(run_partition).collect())
            except Exception as error:
                results.set_exception(error)

        Thread(target=collect_results, daemon=True).start()
        columns = (*Progress.get_default_columns(), MofNCompleteColumn(), TextColumn("shards"))
        console = Console(stderr=True, quiet=title is None)
        with Progress(*columns, console=console, refresh_per_second=2) as progress:
            bar = progress.add_task(title or "", total=len(tasks))
            while not results.done():
                wait([results], timeout=0.5)
                progress.update(bar, completed=finished_count.value)
                if errors:
                    context.cancelJobGroup(job_group)
        errors.raise_first()
        return results.result()


def get_shipped_directory(name: str) -> Path:
    return Path(SparkFiles.get(f"{name}.zip"))
