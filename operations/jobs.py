from operations.audit import seals
from operations.base.jobs import Job
from operations.core import staleness
from operations.delivery import dispatch

JOBS = [
    Job("dispatch", dispatch.drain_and_linger),
    Job("expire", staleness.expire_due, every_s=2),
    Job("notices", staleness.follow_notices),
    Job("seal", seals.seal_all),
]
