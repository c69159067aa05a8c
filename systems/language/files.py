"""The files in which a run keeps a LoRA adapter."""

ADAPTER_FILES = ("adapter_model.safetensors", "adapter_config.json")
