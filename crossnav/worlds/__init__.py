"""Where the body drives: obstacles, rays, generators, suites and maps."""
