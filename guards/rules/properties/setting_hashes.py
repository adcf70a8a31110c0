"""Hashes that stand in for the names and values of settings."""

import hashlib
import json
import secrets

# App settings are compared only at the gate, which hashes both runs itself. This key is never stored, so no
# guess at a secret can be checked against a stored hash.
_SECRET_KEY = secrets.token_bytes(16)


def hashed(value: object, is_secret: bool) -> str:
    key = _SECRET_KEY if is_secret else b""
    return hashlib.blake2b(json.dumps(value, sort_keys=True).encode(), digest_size=8, key=key).hexdigest()
