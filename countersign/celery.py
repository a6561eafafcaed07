"""The workers' jobs. A message is only a wake-up: each job finds its own work in PostgreSQL."""

import os
import resource
import threading
from collections.abc import Callable
from dataclasses import dataclass

from celery import Celery, signals
from django.conf import settings
from django.utils.module_loading import import_string

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "countersign.settings")


@dataclass(frozen=True)
class Job:
    function: str
    every_s: float = 1


JOBS = {
    "dispatch": Job("operations.delivery.dispatch.drain_and_linger"),
    "expire": Job("operations.core.staleness.expire_due"),
    "notices": Job("operations.core.staleness.follow_notices"),
    "seal": Job("operations.audit.seals.seal_all"),
}

app = Celery("countersign", broker=settings.BROKER_URL or None)
app.set_default()
app.conf.update(
    task_ignore_result=True,
    worker_enable_remote_control=False,
    broker_connection_max_retries=None,
    broker_connection_retry_on_startup=True,
    broker_channel_error_retry=True,
    broker_transport_options={"socket_timeout": 5, "socket_connect_timeout": 2},
    worker_cancel_long_running_tasks_on_connection_loss=False,
    beat_schedule={
        name: {"task": f"countersign.{name}", "schedule": job.every_s, "options": {"expires": job.every_s + 5}}
        for name, job in JOBS.items()
    },
)


def _task(name: str, job: Job) -> Callable[[], None]:
    running = threading.Lock()

    def run() -> None:
        from operations.delivery import heartbeats

        # Once at a time in each worker, so that a slow job cannot take every thread.
        if running.acquire(blocking=False):
            try:
                import_string(job.function)()
                heartbeats.beat(name)
            finally:
                running.release()

    return run


for _name, _job in JOBS.items():
    app.task(_task(_name, _job), name=f"countersign.{_name}", shared=False)


@signals.worker_init.connect
def _allow_many_sockets(**_: object) -> None:
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (10_240 if most == resource.RLIM_INFINITY else most, most))


@signals.worker_shutting_down.connect
def _finish_sends_in_flight(**_: object) -> None:
    from operations.delivery import dispatch

    dispatch.stopping.set()
