"""A v0.4 bundle as a v0.5 one."""
