from operations.base.jobs import Job
from operations.insights import tallying

JOBS = [Job("insights", tallying.catch_up, every_s=5)]
