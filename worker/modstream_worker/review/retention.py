"""Deletes texts once they are older than the retention limit."""

from sqlalchemy import select

from modstream_worker.review import metrics
from modstream_worker.review.database import Database
from modstream_worker.review.tables import ORDINARY, TEXTLESS, items, lanes

EXPIRED = "expired"
_BATCH = 500  # so that reviewers never wait long for their turn to write
_EMPTY = dict.fromkeys(["text", "text_digest", "kept", "sampled_as"])


def delete_older_than(database: Database, limit_ms: int) -> bool:
    """Deletes one batch, and says whether there may be more.

    A doubtful item that nobody has decided stays in the queue, with nothing but its verdict: the
    post may still be on hold. Any other item goes whole.
    """
    query = select(*items.c["id", "action", "doubtful", "missing"]).limit(_BATCH)
    with database.writing() as connection:
        rows = connection.execute(query.where(~items.c.emptied, items.c.time < limit_ms)).all()
        if not rows:
            return False
        staying = {row.id for row in rows if row.doubtful and not row.action}
        going = {row.id for row in rows} - staying
        connection.execute(items.delete().where(items.c.id.in_(going)))
        connection.execute(lanes.delete().where(lanes.c.item.in_(going)))
        emptied = _EMPTY | {"emptied": True, "missing": EXPIRED}
        connection.execute(items.update().where(items.c.id.in_(staying)), emptied)
        demoted = lanes.update().where(lanes.c.item.in_(staying), lanes.c.priority == ORDINARY)
        connection.execute(demoted, {"priority": TEXTLESS})
    metrics.EXPIRED.inc(sum(not (row.action or row.missing) for row in rows))
    return len(rows) == _BATCH
