"""Files of records with keys: what a `record` says and where its `labels` are, in a `json_file` or in `parquet`."""
