"""Sizes past which input is refused. Wojood's training split is about 400,000 tokens in 6 MB."""

FILE_BYTES = 2**30
UNPACKED_ZIP_BYTES = 2**29
LINE_CHARACTERS = 2**24
SENTENCE_TOKENS = 200_000
TAGS_PER_TOKEN = 1_000
TOML_BYTES = 2**20
