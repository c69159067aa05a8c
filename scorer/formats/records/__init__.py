"""Files of records with keys: what a `record` says and how it takes a prediction, in a `json_file` or in `parquet`."""
