"""Reads the files that opscope stores, by doc/format.md alone."""
import io
import subprocess


def read_varint(stream):
    value = shift = 0
    while True:
        byte = stream.read(1)[0]
        value |= (byte & 127) << shift
        shift += 7
        if byte < 128:
            return value


def split(content):
    """The stored sections, and the table."""
    start = len(content) - 16 - int.from_bytes(content[-16:-12], "little")
    return content[16:start], content[start:-16]


def sections(content):
    """Each section's type, key and decompressed bytes."""
    stored, table = map(io.BytesIO, split(content))
    while table.tell() < len(table.getvalue()):
        kind, flags, key, length, size = (read_varint(table) for _ in range(5))
        table.read(8)
        section = stored.read(length)
        if flags & 1:
            section = subprocess.run(["zstd", "-dc"], input=section, capture_output=True, check=True).stdout
        assert len(section) == size
        yield kind, key, section
