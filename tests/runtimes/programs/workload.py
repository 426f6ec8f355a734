"""Keeps CPython busy until it is killed: calls, sorting with a key, JSON, regular expressions, zlib and hashing."""
import hashlib
import json
import re
import zlib


def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


while True:
    rows = sorted(({"n": n, "name": f"row {n * 7919 % 1000}"} for n in range(2000)), key=lambda row: row["name"])
    text = json.dumps(rows)
    assert len(json.loads(text)) == len(re.findall(r"row \d+", text))
    hashlib.sha256(zlib.compress(text.encode())).hexdigest()
    fibonacci(20)
