"""Causal language models as systems: tuned with `lora`, or asked with `prompt`."""
