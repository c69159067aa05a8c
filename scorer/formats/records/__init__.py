"""Files of records with fields.

A container (`json_file`, `table`, `parquet`, `pubtator`, `hook`) yields records. `inference` completes their
declaration, `record` turns them into documents by it, and `filling` turns answers back into records.
"""
