"""Results as tables: `results` says what is in them, `render` how they look in each format."""
