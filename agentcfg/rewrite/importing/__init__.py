"""The parts of `import`: file names, secrets, documents and the project file."""
