"""The review console."""

from pydantic import (
    SecretStr,
)

from modstream_worker.settings.sections import Section


class ReviewSettings(Section):
    database_url: SecretStr | None = None
    """The console's database, as a SQLAlchemy URL"""
