"""How kernels compile and cache, their records and lanes, and plane geometry."""
