"""How secrets are named, recognized and masked: by path, by value, and by their span in a source.

Most patterns here are plain strings, which `re` compiles on first use. Every command imports these modules,
and most runs need few of the patterns.
"""
