"""Backup, restore and doctor, as real processes."""

import json
import os
import stat
from urllib.request import Request, urlopen
from uuid import uuid4

import psycopg
import pytest
from psycopg.conninfo import conninfo_to_dict

from tests.cast import Harbor
from tests.stack.conftest import CommandLine
from tests.stack.waiting import eventually


@pytest.fixture
def harbor(services, simulator):
    """A refund is ready, for a destination that does not deduplicate."""
    tenant = Harbor(simulator)
    tenant.change("destinations", "shop", deduplicates_for=None)
    simulator.fail("no_dedup", times=None)
    tenant.ready = tenant.refund(2000, key="before")
    return tenant


@pytest.fixture
def original(services, tmp_path):
    """The command line of the installation that is backed up, which has outside services."""
    line = CommandLine(tmp_path / "unused")
    line.environment |= {**services.environment, "COUNTERSIGN_SECRET_KEY": os.environ["COUNTERSIGN_SECRET_KEY"]}
    return line


@pytest.fixture
def backup(harbor, original, tmp_path):
    made = original.run("backup", file := tmp_path / "harbor.dump")
    assert made.returncode == 0, made.stderr
    return file


@pytest.fixture
def outside(original):
    """An empty database whose owner is no superuser and may create no other."""
    name, ours = f"restored_{uuid4().hex}", os.environ["DATABASE_URL"]
    with psycopg.connect(ours, autocommit=True) as server:
        server.execute(f"CREATE ROLE {name} LOGIN")
        server.execute(f"CREATE DATABASE {name} OWNER {name}")
        yield f"postgresql://{name}:unused@/{name}?host={conninfo_to_dict(ours)['host']}"
        server.execute(f"DROP DATABASE {name} WITH (FORCE)")


def call(url, user, path, body=None, key=""):
    headers = {"Authorization": f"Bearer {user.token}", "Idempotency-Key": key, "Content-Type": "application/json"}
    return json.load(urlopen(Request(f"{url}/api/v1{path}", body and json.dumps(body).encode(), headers)))


def test_what_was_sent_after_the_backup_is_not_sent_again(harbor, original, simulator, tmp_path):
    harbor.order("ORD-2")
    reviewer, file, key_file = harbor.rita, tmp_path / "harbor.dump", tmp_path / "key"
    assert "secret key is not in it" in original.run("backup", file).stdout
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert "exists already" in original.run("backup", file).stderr
    harbor.sam.until(harbor.ready, "completed")
    harbor.sam.until(harbor.refund(1000, "ORD-2", key="after"), "completed")

    restored = CommandLine(tmp_path / "new machine")
    assert "another secret key" in restored.run("restore", file).stderr
    key_file.write_text(os.environ["COUNTERSIGN_SECRET_KEY"])
    report = restored.run("restore", file, "--key-file", key_file)
    assert "may have been sent since: 1." in report.stdout, report.stderr

    with restored.serving() as serve:
        assert "Released" in restored.run("resume", "harbor").stdout
        eventually(lambda: restored.run("doctor").returncode == 0)
        repeat = {"tool": harbor.TOOL, "arguments": harbor.arguments(1000, "ORD-2")}
        assert call(serve.url, harbor.agent, "/operations", repeat, "after")["state"] == "awaiting_approval"
        assert call(serve.url, reviewer, f"/operations/{harbor.ready['id']}")["state"] == "manual_review"
        checked = call(serve.url, reviewer, f"/reviews/{harbor.ready['id']}/check", {"": ""})
        assert (checked["operation"]["state"], checked["operation"]["receipt"]) == ("completed", "REF-1")
        assert "Stop every process" in restored.run("restore", file, "--replace").stderr
        serve.terminate()
        assert serve.wait() == 0
    assert len(simulator.effects) == 2


def test_a_restore_overwrites_only_when_asked_and_a_failed_one_changes_nothing(backup, original, outside, tmp_path):
    def asked(question):
        with psycopg.connect(outside) as session:
            return session.execute(question).fetchone()[0]

    def restore(*words):
        return original.run("restore", *words, DATABASE_URL=outside)

    (cut := tmp_path / "cut.dump").write_bytes(backup.read_bytes()[:-2000])
    assert restore(cut).stderr.startswith("Nothing was restored.")
    assert asked("SELECT count(*) FROM pg_tables WHERE schemaname = 'public'") == 0

    assert original.run("migrate", DATABASE_URL=outside).returncode == 0
    assert restore(backup).returncode == 0
    asked("UPDATE tenant SET name = 'Changed since' RETURNING id")
    assert "--replace" in restore(backup).stderr
    assert restore(cut, "--replace").returncode == 1
    assert asked("SELECT name FROM tenant") == "Changed since"

    assert restore(backup, "--replace").returncode == 0
    assert (asked("SELECT name FROM tenant"), asked("SELECT scope FROM pause")) == ("Harbor Goods", "tenant")
    with pytest.raises(psycopg.errors.RaiseException):
        asked("DELETE FROM event RETURNING 1")

    asked("DELETE FROM pause RETURNING 1")
    assert restore("--in-place").returncode == 0
    asked("INSERT INTO django_migrations (app, name, applied) VALUES ('operations', '9999_new', now()) RETURNING id")
    assert "newer release" in restore("--in-place").stderr
    assert asked("SELECT count(*) FROM pause") == 1


def test_doctor_names_a_database_that_is_not_there(original, tmp_path):
    result = original.run("doctor", DATABASE_URL=f"postgresql://sam:hunter2@/shop?host={tmp_path}")
    assert (result.returncode, "DATABASE_URL: cannot connect" in result.stdout) == (1, True)
    assert "hunter2" not in result.stdout + result.stderr
