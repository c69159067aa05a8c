"""Files of records with fields.

A container (`json_file`, `table`, `parquet`, `pubtator`, `hook`) yields records. `declared` completes their declaration
through `inference`, `record` and `cutting` turn them into documents, and `filling` turns answers back into records.
"""
