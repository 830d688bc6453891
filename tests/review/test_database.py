"""The stored format, and the cost of the queries that a reviewer waits for."""

import re
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import event

from modstream_worker.review import exports
from modstream_worker.review.database import Database
from modstream_worker.review.figures import accuracy, backlog
from modstream_worker.review.queue import Decision, Queue
from modstream_worker.review.retention import delete_older_than
from modstream_worker.review.tables import metadata
from modstream_worker.settings import SettingsError
from tests.review.support import START, add, arrival, waiting


def test_a_database_of_format_1_opens_whole(tmp_path):
    file = tmp_path / "review.db"
    with closing(sqlite3.connect(file)) as connection:
        connection.executescript(Path(__file__).with_name("format_1.sql").read_text())
    with closing(Database(f"sqlite:///{file}")) as database:
        queue = Queue(database)
        [item] = waiting(queue, category="self_harm", surface="post").values()
        assert (item["text"], item["verdict"]["kept"]) == ({"body": "不想活了"}, {"user": 7})
        [past] = queue.history(None)
        assert (past["text"], past["identical"]) == ("加微信", 1)
        assert (past["decision"]["reviewer"], past["decision"]["note"]) == ("ann", "引流")
        assert backlog(database)["unpublished"] == 2
        assert accuracy(database, 0)["categories"]["ads"]["precision"]["right"] == 2
        assert '"加微信","ads"' in exports.sample(database).decode()
        add(database, arrival(1, text="加微信"))  # known, so not queued again
        queue.decide("bo", Decision(item["item"], "pass"))
        assert backlog(database)["waiting"] == 0


def test_the_migrations_build_the_tables_that_the_code_uses(database):
    with database.reading() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": "review_format"})
        assert compare_metadata(context, metadata) == []


def test_a_later_format_is_refused(database, database_url):
    with database.writing() as connection:
        connection.exec_driver_sql("UPDATE review_format SET version_num = '999'")
    with pytest.raises(SettingsError, match="a later release"):
        Database(database_url)


@pytest.mark.parametrize(
    "url", ["review.db", "sqlite://", "mysql://ann:hunter2@db/x", "postgresql://ann:a@hunter2@db/x"]
)
def test_a_url_that_cannot_work_is_named_without_its_password(url):
    with pytest.raises(SettingsError, match="MODSTREAM_REVIEW__DATABASE_URL") as refusal:
        Database(url)
    assert "hunter2" not in str(refusal.value)


def test_no_step_of_a_reviewers_work_reads_or_sorts_a_whole_table(database, queue):
    sqlite = database.engine.name == "sqlite"
    kinds = [("review", ["ads"]), ("review", ["abuse"]), ("review", ["fraud"])]
    add(database, *(arrival(n, *kinds[n % 3], surface=n % 7, share=0.1) for n in range(4000)))
    with database.writing() as connection:
        connection.exec_driver_sql("UPDATE review_items SET decided = id WHERE id > 2000")
        connection.exec_driver_sql("SELECT 1" if sqlite else "ANALYZE")
    statements = []

    @event.listens_for(database.engine, "before_cursor_execute")
    def note(_, __, statement, parameters, ___, many):
        if re.match("SELECT|UPDATE|DELETE", statement) and "WHERE" in statement:
            statements.append((statement, parameters))

    add(database, arrival(5), arrival(9000))
    for filters in ({}, {"category": "ads"}, {"surface": "3"}, {"category": "ads", "surface": "3"}):
        [item] = waiting(queue, limit=1, skip=[1], **filters).values()
        queue.decide("ann", Decision(item["item"], "block", identical=True))
    queue.decide("ann", Decision(item["item"], "pass"))
    queue.history(item["item"])
    delete_older_than(database, START + 20)
    event.remove(database.engine, "before_cursor_execute", note)

    assert len(statements) > 30
    explain = "EXPLAIN QUERY PLAN " if sqlite else "EXPLAIN "
    slow = r"SCAN review_(items|lanes)|TEMP B-TREE|Seq Scan on review_(items|lanes)|\bSort\b"
    with database.reading() as connection:
        for statement, parameters in dict(statements).items():
            plan = str(connection.exec_driver_sql(explain + statement, parameters).all())
            assert not re.search(slow, plan), statement
