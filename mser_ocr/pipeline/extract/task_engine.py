"""Provides each Spark task with an engine: its model files, its threads and its GPU."""

from dataclasses import dataclass
from typing import Protocol

from pyspark import TaskContext

from mser_ocr.errors import UserError
from mser_ocr.models import files
from mser_ocr.page import Page
from mser_ocr.pipeline.extract.engine_process import EngineProcess, EngineSpec
from mser_ocr.pipeline.spark import Cluster, get_shipped_directory
from mser_ocr.settings import Settings
from mser_ocr.stopwatch import Stopwatch


class TaskEngine(Protocol):
    stopwatch: Stopwatch
    device: str

    def read_images(self, images: list[bytes]) -> list[Page]: ...


# Spark reuses a Python worker for many tasks, and they share this engine.
_engine: EngineProcess | None = None


@dataclass(frozen=True)
class EngineProvider:
    settings: Settings
    fingerprint: str

    @classmethod
    def from_settings(cls, settings: Settings) -> EngineProvider:
        ocr = files.download_models(settings.ocr)
        return cls(settings.model_copy(update={"ocr": ocr}), files.compute_fingerprint(ocr))

    def ship_models(self, cluster: Cluster) -> None:
        """On the driver: send the model files that are not in the package."""
        paths = files.list_model_files(self.settings.ocr)
        if unpackaged := {path.name: path for path in paths if path.parent != files.SHIPPED}:
            cluster.ship_files(self.fingerprint, unpackaged)

    def get_engine(self) -> TaskEngine:
        """On an executor. If a reused worker is assigned another GPU, its engine restarts."""
        global _engine
        spec = self._build_spec()
        if _engine is None or _engine.spec != spec:
            if _engine:
                _engine.close()
                _engine = None
            _engine = EngineProcess(spec)
        if _engine.fingerprint != self.fingerprint:
            raise UserError(
                f"Model fingerprint mismatch: executor={_engine.fingerprint}, "
                f"driver={self.fingerprint}. Install one release on both."
            )
        return _engine

    def _build_spec(self) -> EngineSpec:
        task = TaskContext.get()
        assert task is not None
        ocr, directory = self.settings.ocr, get_shipped_directory(self.fingerprint)
        if ocr.model not in (None, files.SHIPPED):
            ocr = ocr.model_copy(update={"model": directory})
        if ocr.second_reader:
            ocr = ocr.model_copy(update={"second_reader": str(directory)})
        gpus = task.resources().get("gpu")
        gpu_index = _engine.spec.gpu_index if _engine else task.partitionId()
        timeout = self.settings.extract.image_timeout
        return EngineSpec(ocr, task.cpus(), timeout, gpus.addresses[0] if gpus else None, gpu_index)
