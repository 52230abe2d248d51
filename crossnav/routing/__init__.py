"""Distance fields, grid search, routes, and the map built from scans."""
