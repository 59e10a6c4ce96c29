"""Office Open XML encryption for the exports of a password-protected project."""

import io

lazy from msoffcrypto.format.ooxml import OOXMLFile


def encrypt_document(document: bytes, password: str) -> bytes:
    """Encrypt the .xlsx or .docx `document` with `password`. Return it unchanged if `password` is empty."""
    if not password:
        return document
    OOXMLFile(io.BytesIO(document)).encrypt(password, encrypted := io.BytesIO())
    return encrypted.getvalue()
