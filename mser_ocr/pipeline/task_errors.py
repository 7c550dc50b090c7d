"""Returning errors from executors to the driver as objects."""

from collections.abc import Iterator
from contextlib import contextmanager

from py4j.protocol import Py4JError
from pyspark import AccumulatorParam, SparkContext
from pyspark.errors import PySparkException

from mser_ocr.errors import UserError


class TaskFailure(UserError):
    """Spark aborted a job, for example because a task crashed on every attempt."""


class _FirstError(AccumulatorParam[UserError | None]):
    def zero(self, value: UserError | None) -> None:
        return None

    def addInPlace(self, value1: UserError | None, value2: UserError | None) -> UserError | None:
        return value1 or value2


class TaskErrors:
    """Spark keeps only a failed task's traceback, so a task captures its error and succeeds."""

    def __init__(self, context: SparkContext) -> None:
        self._first = context.accumulator(None, _FirstError())

    def __bool__(self) -> bool:
        return self._first.value is not None

    @contextmanager
    def capture(self) -> Iterator[None]:
        """On an executor: end the block at a UserError and send it to the driver."""
        try:
            yield
        except UserError as error:
            self._first.add(error)

    def raise_first(self) -> None:
        if error := self._first.value:
            raise error


@contextmanager
def convert_spark_errors() -> Iterator[None]:
    try:
        yield
    except (Py4JError, PySparkException) as error:
        raise TaskFailure(str(error).partition("\n\tat ")[0].strip()) from error
