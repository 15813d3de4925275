"""Python's own BLAKE2, without the 4 MB of OpenSSL that importing `hashlib` loads."""

try:
    from _blake2 import blake2b
except ImportError:  # The name is CPython's, and may change.
    from hashlib import blake2b

__all__ = ["blake2b"]
