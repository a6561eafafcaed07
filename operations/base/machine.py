"""What this machine has to work with."""

import os
import sys

_MOST_WEB_PROCESSES = 4


def cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def web_processes() -> int:
    return min(cores(), _MOST_WEB_PROCESSES)
