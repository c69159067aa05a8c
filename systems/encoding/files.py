"""The files in which a run keeps a Hugging Face encoder."""

NEEDED_FILES = ("model.safetensors", "config.json", "tokenizer.json", "tokenizer_config.json")
# Some tokenizers add these.
ENCODER_FILES = (*NEEDED_FILES, "special_tokens_map.json", "added_tokens.json", "chat_template.jinja")
