from countersign.webhooks import schedule, sending
from operations.base.jobs import Job

JOBS = [Job(sending.JOB, sending.send_due), Job("tidy_webhooks", schedule.tidy, every_s=3600)]
