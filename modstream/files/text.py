import io
def read_lines(stream, encoding=None):
    return io.TextIOWrapper(stream, encoding or "utf-8-sig", newline="")
