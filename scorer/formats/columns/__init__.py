"""Files with a row per token.

Lines are split into `rows` and counted in a `survey`, by which `prose` tells raw text from columns. From the survey,
`inference` and `evidence` settle one `model` for the whole file, and a `table` has the `parser` read the file by it.
`filling` writes a prediction into a table. The two kinds of table are `plain` files and a `spreadsheet`.
"""
