"""Labelling, running and cancelling jobs. Labels belong to the thread that sets them."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

from emberline.api.context_base import ContextBase
from emberline.api.rdd import RDD
from emberline.errors import IllegalArgumentException

T = TypeVar("T")
U = TypeVar("U")

_TAGS = "spark.job.tags"


class _Tags(set[str]):
    """Prints in order. spark-submit fixes the driver's hash seed, so there a set prints the same on every run."""

    def __repr__(self) -> str:
        return "{" + ", ".join(map(repr, sorted(self))) + "}" if self else "set()"


class JobControl(ContextBase):
    def runJob(
        self,
        rdd: RDD[T],
        partitionFunc: Callable[[Iterator[T]], Iterable[U]],
        partitions: Sequence[int] | None = None,
        allowLocal: bool = False,
    ) -> list[U]:
        """What `partitionFunc` gives for the chosen partitions, or for all of them."""
        self._check_own([rdd])
        count = rdd.getNumPartitions()
        chosen = None if partitions is None else list(map(operator.index, partitions))
        for partition in chosen or ():
            if not 0 <= partition < count:
                raise IllegalArgumentException(f"There is no partition {partition}: the RDD has {count}, from 0.")
        return self._jobs.collect(rdd.mapPartitions(partitionFunc)._dataset, chosen)

    def setLocalProperty(self, key: str, value: str | None) -> None:
        """Set a property of this thread's jobs, such as `spark.scheduler.pool`. None removes it."""
        if value is None:
            self._local_properties().pop(key, None)
        else:
            self._local_properties()[key] = str(value)

    def getLocalProperty(self, key: str) -> str | None:
        """A property of this thread's jobs."""
        return self._local_properties().get(key)

    def setJobDescription(self, value: str | None) -> None:
        """Describe this thread's jobs in the UI."""
        self.setLocalProperty("spark.job.description", value)

    def setJobGroup(self, groupId: str, description: str, interruptOnCancel: bool = False) -> None:
        """Put this thread's jobs in a group, which can be watched and cancelled as one."""
        self.setLocalProperty("spark.jobGroup.id", groupId)
        self.setJobDescription(description)
        self.setInterruptOnCancel(interruptOnCancel)

    def setInterruptOnCancel(self, interruptOnCancel: bool) -> None:
        """Record Spark's property. Cancelled tasks are interrupted whatever it says."""
        self.setLocalProperty("spark.job.interruptOnCancel", str(bool(interruptOnCancel)).lower())

    def addJobTag(self, tag: str) -> None:
        """Tag this thread's jobs. A job can have many tags."""
        self._set_tags(self.getJobTags() | {_checked(tag)})

    def removeJobTag(self, tag: str) -> None:
        """Stop giving this thread's jobs a tag."""
        self._set_tags(self.getJobTags() - {_checked(tag)})

    def getJobTags(self) -> set[str]:
        """The tags of this thread's jobs."""
        return _Tags(filter(None, self._local_properties().get(_TAGS, "").split(",")))

    def clearJobTags(self) -> None:
        """Stop tagging this thread's jobs."""
        self._set_tags(set())

    def cancelJobGroup(self, groupId: str) -> None:
        """Cancel the running jobs of a group."""
        self._driver.cancel("group", groupId, f"part of cancelled job group {groupId}")

    def cancelJobsWithTag(self, tag: str) -> None:
        """Cancel the running jobs that have a tag."""
        self._driver.cancel("tag", _checked(tag), f"part of cancelled job tag {tag}")

    def cancelAllJobs(self) -> None:
        """Cancel every running job."""
        self._driver.cancel("all", None, "as part of cancellation of all jobs")

    def _set_tags(self, tags: set[str]) -> None:
        self.setLocalProperty(_TAGS, ",".join(sorted(tags)) or None)


def _checked(tag: str) -> str:
    if not tag or "," in tag:
        raise IllegalArgumentException(f"A job tag cannot be empty or contain a comma, as {tag!r} does.")
    return tag
