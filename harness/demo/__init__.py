"""The demo: its working folder and its synthetic, model-labelled Arabic corpus."""
