"""The resume loop and the summary type that every job shares."""

import logging
from abc import ABC, abstractmethod
from datetime import UTC, datetime

from pydantic import BaseModel, Field

from mser_ocr.tables.arrow import FORMAT_VERSION
from mser_ocr.tables.run_registry import RunRegistry

log = logging.getLogger(__name__)


def get_current_time() -> datetime:
    return datetime.now(UTC).replace(microsecond=0)


class RunPlan(BaseModel):
    """The contents of `plan.json`, which is written before any of the run's rows."""

    run: int


class RunSummary(BaseModel):
    """The contents of `summary.json`, which commits the run."""

    format_version: int = FORMAT_VERSION
    run: int
    finished_at: datetime = Field(default_factory=get_current_time)


class Job[P: RunPlan, S: RunSummary](ABC):
    """A job whose numbered runs can be killed at any point and resumed by running it again."""

    registry: RunRegistry
    plan_type: type[P]
    summary_type: type[S]

    @abstractmethod
    def draft_plan(self, run: int) -> P: ...

    @abstractmethod
    def execute_plan(self, plan: P) -> S:
        """Must be idempotent, also when two drivers execute one plan at once."""

    def resume_plan(self, plan: P) -> S:
        """Finish, or abandon, a run that another driver planned."""
        return self.execute_plan(plan)

    def discard_plan(self, plan: P) -> None:
        """Delete the files of a draft that lost the race for its run number."""
        return

    def run(self) -> list[S]:
        """Finish any unfinished run, then a new one. Return their summaries, the new run's last."""
        registry, summaries = self.registry, []
        registry.output.prepare_for_writing()
        while True:
            latest = registry.get_latest_run()
            if latest and registry.read_summary(latest) is None:
                log.info("Resuming the unfinished %s run %d", registry.job, latest)
                plan = self.plan_type.model_validate(registry.read_plan(latest))
                summaries.append(self._commit_run(self.resume_plan(plan)))
                continue
            plan = self.draft_plan(latest + 1)
            if registry.create_plan(plan.run, plan.model_dump(mode="json")):
                return [*summaries, self._commit_run(self.execute_plan(plan))]
            log.info("Another driver planned %s run %d first", registry.job, plan.run)
            self.discard_plan(plan)

    def _commit_run(self, summary: S) -> S:
        stored = self.registry.finish_run(summary.run, summary.model_dump(mode="json"))
        return self.summary_type.model_validate(stored)
