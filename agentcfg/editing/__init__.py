"""Editing sources in place: the index of names, fixes and renames."""
