"""The parts of `import`: file names, secrets, documents, settings, and the project that they make."""
