"""The public functions, one to a file. Each checks its options and joins the parts below."""
