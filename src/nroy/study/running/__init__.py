"""Running the simulator: on this machine, on Dask workers, or as a job array."""
