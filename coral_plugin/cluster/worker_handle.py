"""The sender's hold on one worker."""

import asyncio
import pickle
import uuid
from collections.abc import Callable
from concurrent.futures import CancelledError
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from distributed import Client, KilledWorker
from distributed.comm import get_address_host

from coral_plugin.cluster import worker_check, worker_side
from coral_plugin.core.errors import CoralError, UserError
from coral_plugin.core.hosts import is_loopback
from coral_plugin.core.records import Grade
from coral_plugin.grading.job import Brief, Job

_PIECE_BYTES = 4 << 20
_LOSSES = (OSError, CancelledError, KilledWorker)


@dataclass(frozen=True)
class Order:
    """What one run asks of every worker."""

    brief: Brief
    archive: Path
    data: list[str]
    """The grader's arguments that are paths in the archive."""
    resources: dict[str, float]
    installation: worker_check.Installation
    tell_once: Callable[[str], None]
    run: str = field(default_factory=lambda: uuid.uuid4().hex)
    sending: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(2))
    """Shared among all workers, a slow line would get the grader to none of them soon."""


class WorkerHandle:
    def __init__(self, client: Client, order: Order, address: str, about: dict[str, Any]) -> None:
        self._client, self._order, self.address = client, order, address
        self.offered: dict[str, float] = about["resources"]
        self.room = worker_check.room(about["nthreads"], self.offered, order.resources)
        self.slots = min(self.room, order.brief.task.grader.workers or self.room)
        self.ready = False
        self.lost = False
        self.fault: CoralError | None = None
        """Why this worker has been set aside."""
        self.gradings: set[asyncio.Task[Grade | None]] = set()

    @property
    def is_free(self) -> bool:
        return self.ready and len(self.gradings) < self.slots

    @property
    def is_usable(self) -> bool:
        """Now, or once it has the grader."""
        return self.slots > 0 and not self.fault

    async def attend(self, on_ready: Callable[[], None]) -> None:
        """Check the worker, see that it has the grader, and keep telling it that we are alive."""
        try:
            await self._check()
            if not await self._call(worker_side.renew, self._order.run):
                async with self._order.sending:
                    await self._send_grader()
            self.ready = True
            on_ready()
            while True:
                await asyncio.sleep(worker_side.LEASE_SECONDS / 6)
                if not await self._call(worker_side.renew, self._order.run):
                    raise ConnectionError
        except Exception as error:
            self._failed(error)

    async def _check(self) -> None:
        brief, ours = self._order.brief, self._order.installation
        if not self.address.startswith("tls://") and not is_loopback(get_address_host(self.address)):
            raise UserError("it is off loopback, where mutual TLS is required")
        try:
            theirs = await self._call(worker_check.installation, brief.passed_env)
        except OSError as error:
            raise UserError("the scheduler cannot reach it. Check its --host, and the firewall") from error
        except (ImportError, AttributeError) as error:
            raise UserError(f"it does not have {ours['version']} ({error}). Install that there") from error
        if objection := worker_check.objection(brief, ours, theirs):
            raise UserError(objection)
        for caution in worker_check.cautions(brief, ours, theirs):
            self._order.tell_once(f"A worker on {get_address_host(self.address)} {caution}.")
        if self.slots < self.room:
            self._order.tell_once(
                f"A worker has {self.room} slots, and this grader allows {self.slots} at once on each. If it is "
                f"safe to run beside itself, add --set grader.workers={self.room}."
            )

    async def _send_grader(self) -> None:
        order = self._order
        with order.archive.open("rb") as archive:
            while piece := archive.read(_PIECE_BYTES):
                await self._call(worker_side.receive, order.run, archive.tell() - len(piece), piece)
        await self._call(worker_side.install, order.run, order.brief, order.data, self.slots)

    async def grade(self, job: Job) -> Grade | None:
        """None if this worker could not, whatever the cause."""
        try:
            # As bytes, since Dask would search a tree's every file for tasks.
            future = self._client.submit(
                worker_side.grade,
                self._order.run,
                pickle.dumps(job),
                key=f"grade-{uuid.uuid4().hex}",
                workers=[self.address],
                resources=self._order.resources or None,
            )
            try:
                result = await future
            finally:
                future.release()
            if isinstance(result, Grade):
                return result
            raise result if isinstance(result, Exception) else ConnectionError
        except Exception as error:
            self._failed(error)
            return None

    async def release(self) -> None:
        await self._call(worker_side.release, self._order.run)

    async def _call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        answers = await self._client.run(function, *arguments, workers=[self.address])
        if self.address not in answers:
            raise ConnectionError
        return answers[self.address]

    def _failed(self, error: Exception) -> None:
        self.ready = False
        if isinstance(error, _LOSSES):
            self.lost = True
            return
        kind = UserError if isinstance(error, UserError) else CoralError
        cause = str(error) if isinstance(error, CoralError) else f"{type(error).__name__}: {error}"
        self.fault = kind(f"The worker {self.address} cannot grade: {cause.rstrip('.')}.")
