"""The project file, templates, environments, includes and variables."""
