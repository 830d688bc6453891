"""`modstream` with a planted bug: it commits offsets before their outputs are acknowledged."""

import sys

from modstream_worker.cli import main
from modstream_worker.stream.member import Member

read = Member.read


def read_and_commit(member, *arguments):
    records, offsets = read(member, *arguments)
    member.commit(offsets)
    return records, offsets


Member.read = read_and_commit
sys.exit(main())
