"""Icons and sample tables."""

from pathlib import Path

ICON_DIRECTORY = Path(__file__).parent / "icons"
SAMPLE_DIRECTORY = Path(__file__).parent / "samples"
COLUMN_WORDS_PATH = Path(__file__).parent / "column_words.toml"
