"""Files with a row per token.

Lines are split into `rows` and counted in a `survey`. From that, `inference` and `evidence` settle one `model` for the
whole file, by which the `parser` reads it and `filling` writes a prediction into it. A `table` ties those together, for
`plain` files and for a `spreadsheet`.
"""
