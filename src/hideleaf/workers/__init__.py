"""Jobs shared among the workers of a Dask cluster, a file to each."""
