"""The engine that calls the provider which the sources name, with no gateway between."""
