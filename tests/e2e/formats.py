"""Writes records, which are dicts, in each format."""

import csv
import io
import json
import struct

import pyarrow as pa
import pyarrow.parquet as pq


def delimited(records, **dialect):
    """A list becomes its values with bars between them."""

    def cell(value):
        return "|".join(map(str, value)) if isinstance(value, list) else value

    text = io.StringIO()
    writer = csv.DictWriter(text, list(records[0]), **{"lineterminator": "\n", **dialect})
    writer.writeheader()
    writer.writerows({name: cell(value) for name, value in record.items()} for record in records)
    return text.getvalue().encode()


def json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def parquet(records, **options):
    out = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(records), out, **options)
    return out.getvalue()


def _varint(number):
    number %= 2**64
    out = b""
    while number > 127:
        out += bytes([number & 127 | 128])
        number >>= 7
    return out + bytes([number])


def _field(number, payload):
    return bytes([number << 3 | 2]) + _varint(len(payload)) + payload


def tf_example(record):
    def feature(value):
        values = value if isinstance(value, list) else [value]
        values = [one.encode() if isinstance(one, str) else one for one in values]
        if all(isinstance(one, bytes) for one in values):
            return _field(1, b"".join(_field(1, one) for one in values))
        if all(isinstance(one, int) for one in values):
            return _field(3, _field(1, b"".join(map(_varint, values))))
        return _field(2, _field(1, struct.pack(f"<{len(values)}f", *values)))

    present = ((name, value) for name, value in record.items() if value is not None)
    entries = (_field(1, name.encode()) + _field(2, feature(value)) for name, value in present)
    return _field(1, b"".join(_field(1, entry) for entry in entries))


def _crc_of_byte(crc):
    for _ in range(8):
        crc = crc >> 1 ^ (0x82F63B78 if crc & 1 else 0)
    return crc


_CRC32C = [_crc_of_byte(byte) for byte in range(256)]


def _with_checksum(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc = _CRC32C[(crc ^ byte) & 255] ^ crc >> 8
    crc ^= 0xFFFFFFFF
    return data + struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32)


def tfrecord(records):
    examples = map(tf_example, records)
    return b"".join(
        _with_checksum(struct.pack("<Q", len(one))) + _with_checksum(one) for one in examples
    )
