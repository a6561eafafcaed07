import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import DataError, connection

from operations.base import libpq, sql
from operations.base.company import Company
from operations.delivery.models import Heartbeat

INSERT = "INSERT INTO heartbeat VALUES ((100 / $1::int)::text, now()) RETURNING job"


def inserting(*divisors):
    return [libpq.Call(b"test_insert", INSERT.encode(), [b"%d" % each]) for each in divisors]


def test_statements_that_travel_together_commit_together_or_not_at_all(transactional_db):
    assert libpq.run_together(connection.pool, inserting(1, 0, 2)) == [None] * 3
    assert not Heartbeat.objects.exists()
    assert [each.get_value(0, 0) for each in libpq.run_together(connection.pool, inserting(1, 2))] == [b"100", b"50"]
    assert Heartbeat.objects.count() == 2


def test_each_thread_gets_its_own_answer_and_only_its_own_failure(transactional_db):
    company, insert, start = Company(), sql.Statement(INSERT, writes=True), threading.Barrier(11)

    def request(divisor):
        start.wait()
        with company.joined():
            return insert(divisor)

    with ThreadPoolExecutor(11) as threads:
        failing, *others = [threads.submit(request, divisor) for divisor in range(11)]
    with pytest.raises(DataError):
        failing.result()
    assert [each.result() for each in others] == [b"%d" % (100 // divisor) for divisor in range(1, 11)]
    assert Heartbeat.objects.count() == 10
