"""The numbered runs of one job. A run's plan is written first and its summary last, each once."""

from dataclasses import dataclass
from typing import Any

from mser_ocr.tables.inventory import JOB_TABLES, record_parts
from mser_ocr.tables.output import Output


@dataclass(frozen=True)
class RunRegistry:
    output: Output
    job: str

    def get_directory(self, run: int) -> str:
        return f"runs/{self.job}/run={run}"

    def read_plan(self, run: int) -> Any:
        return self.output.read_json(f"{self.get_directory(run)}/plan.json")

    def read_summary(self, run: int) -> Any:
        return self.output.read_json(f"{self.get_directory(run)}/summary.json")

    def get_latest_run(self) -> int:
        """The latest run that has a plan, or 0."""
        runs = reversed(self.output.list_runs(f"runs/{self.job}"))
        return next((run for run in runs if self.read_plan(run) is not None), 0)

    def get_latest_finished_run(self) -> int:
        """A run is planned only after the one before it has finished."""
        run = self.get_latest_run()
        return run - 1 if run and self.read_summary(run) is None else run

    def has_unfinished_run(self) -> bool:
        return self.get_latest_finished_run() < self.get_latest_run()

    def create_plan(self, run: int, plan: Any) -> bool:
        """False if another driver has already stored a plan for `run`."""
        return self.output.create_json(f"{self.get_directory(run)}/plan.json", plan)

    def finish_run(self, run: int, summary: Any) -> Any:
        """Commit the run and its parts. Return the stored summary: the first driver's."""
        directories = {table: f"{table}/run={run}" for table in JOB_TABLES[self.job]}
        parts = record_parts(self.output, directories)
        self.output.create_json(
            f"{self.get_directory(run)}/summary.json", {"parts": parts} | summary
        )
        return self.read_summary(run)
