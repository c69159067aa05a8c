"""What a user touches: the commands, `harness.toml`, tables, the report, packaging and the demo."""
