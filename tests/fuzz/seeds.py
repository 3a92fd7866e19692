"""Writes a first corpus for each fuzzer into a folder of its name under FOLDER."""

import bz2
import datetime
import decimal
import gzip
import json
import sys
from pathlib import Path

import pyarrow as pa

from tests.e2e.formats import parquet, tf_example, tfrecord
from tools.job import ROOT

RECORD = {"label": 1, "w": 0.5, "x": 1.5, "a": "p", "b": ["q", "r"], "v": [1.0, 2.0]}
TABLE = 'label,w,x,a,b,v\n1,0.5,"1,234.5",p,q|r,1|2\r\n0,1,NA,"a ""b""",,\n'
TEXTS = [
    TABLE.encode(),
    TABLE.partition("\n")[2].encode(),
    ("Title\n" + TABLE.replace(",", ";").replace(".", ",")).encode("utf-16"),
    (json.dumps({**RECORD, "o": {"n": float("nan")}}) + "\n").encode() * 2,
    b"+1 qid:1 3:1 7:0.5 # note\n-1 2:1\n",
    b"1 0:3:1 2:7:0.5\n",
    b"1:2.5 3:1\n-1:1 2:1\n",
    b"label::v::m::t\n1::[1. 2.5]::{'a': np.float64(1E-7)}::2024-03-01T09:30:15.25+01:00\n",
    b'"label" "v" "m" "t"\n"1" NA "[1, None]" a:1|b:- 1709285400\n',
    b'{"label": 1, "v": {"size": 2, "indices": [1], "values": [3]}, "m": [["a", 1]], "t": null}\n',
    "a\tp\ncafé\tq\n".encode(),
    TABLE.replace("p", "ポ表").encode("shift_jis"),
]
RECORDS = tfrecord([RECORD] * 2)
OTHER_TYPES = [
    {"a": b"\xff\x81", "x": decimal.Decimal("1.50"), "label": True},
    {"a": datetime.datetime(2026, 1, 2), "x": None, "o": {"n": 1, "m": [[1], []]}},
]
# Without checksums, and mostly without compression, so that a changed byte reaches the decoders.
PARQUET_OPTIONS = [
    {"compression": "none"},
    {"compression": "none", "use_dictionary": False, "data_page_version": "2.0"},
    {
        "compression": "none",
        "use_dictionary": False,
        "column_encoding": {"w": "BYTE_STREAM_SPLIT", "b.list.element": "DELTA_BYTE_ARRAY"},
    },
    {"compression": "snappy", "row_group_size": 2},
    {"compression": "zstd", "store_schema": True},
]
CORPORA = {
    "text": [bytes([choice]) + text for choice in range(14) for text in TEXTS],
    "binary": [
        tf_example(RECORD),
        RECORDS,
        gzip.compress(RECORDS),
        bz2.compress(RECORDS),
        pa.compress(RECORDS, "zstd", asbytes=True),
    ],
    "parquet": [
        parquet([RECORD | other] * 3, **{"store_schema": False, **options})
        for other in ({}, *OTHER_TYPES)
        for options in PARQUET_OPTIONS
    ],
    "manifest": [path.read_bytes() for path in (ROOT / "examples").rglob("*.yaml")],
}

if __name__ == "__main__":
    for target, seeds in CORPORA.items():
        folder = Path(sys.argv[1]) / target
        folder.mkdir(parents=True, exist_ok=True)
        for number, seed in enumerate(seeds):
            (folder / f"seed-{number}").write_bytes(seed)
