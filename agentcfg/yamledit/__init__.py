"""YAML and JSON text as a tree that keeps every comment and every scalar's spelling.

ruamel's round-trip mode hangs a comment on the key before it and re-spells scalars, so moving a key there
strands its comment. Only its parser's events are used here.
"""
