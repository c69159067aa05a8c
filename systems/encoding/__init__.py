"""From words to one vector each: normalisation, sub-words, windows and the Hugging Face model."""
