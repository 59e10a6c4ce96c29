"""The encryption key of a project: derived from a password by Argon2id, and used by SQLite3 Multiple Ciphers."""

import base64
import hmac
import re
import secrets
import unicodedata
from dataclasses import dataclass, field
from itertools import batched
from typing import Self

lazy from cryptography.hazmat.primitives.kdf.argon2 import Argon2id

SALT_PREFIX = b"TWAY"
"""Identifies an encrypted project, since the salt is the only plaintext in the file."""
SALT_BYTES = 16
_TYPO_TRANSLATION = str.maketrans("018", "OIB", " -\n\t")


@dataclass(frozen=True)
class EncryptionKey:
    salt: bytes
    secret: bytes = field(repr=False)
    password: str = field(default="", repr=False, compare=False)
    """Empty if the key came from a recovery key."""

    @classmethod
    def generate(cls, password: str) -> Self:
        """Derive a key from `password` and a new random salt."""
        return cls.from_password(password, SALT_PREFIX + secrets.token_bytes(SALT_BYTES - len(SALT_PREFIX)))

    @classmethod
    def from_password(cls, password: str, salt: bytes) -> Self:
        # Nearly three times OWASP's minimum cost. The parameters are not stored, so they can never change.
        kdf = Argon2id(salt=salt, length=32, iterations=2, lanes=1, memory_cost=64 * 1024)
        return cls(salt, kdf.derive(unicodedata.normalize("NFC", password).encode()), password)

    @classmethod
    def from_recovery_key(cls, text: str, salt: bytes) -> Self | None:
        encoded = text.upper().translate(_TYPO_TRANSLATION)
        return cls(salt, base64.b32decode(f"{encoded}====")) if re.fullmatch("[A-Z2-7]{52}", encoded) else None

    @property
    def recovery_key(self) -> str:
        """`secret` in base 32, in groups of four characters for copying by hand."""
        return "-".join(map("".join, batched(base64.b32encode(self.secret).decode().rstrip("="), 4, strict=True)))

    def derive_password(self, recipient: str) -> str:
        """Return an 80-bit password for `recipient`. It reveals neither `secret` nor another recipient's password."""
        digest = hmac.digest(self.secret, f"export password for {recipient}".encode(), "sha256")
        return "-".join(map("".join, batched(base64.b32encode(digest[:10]).decode(), 4, strict=True)))

    @property
    def pragma_value(self) -> str:
        """The raw form for `PRAGMA key`, which skips SQLite's own key derivation."""
        return f"raw:{self.secret.hex()}{self.salt.hex()}"
