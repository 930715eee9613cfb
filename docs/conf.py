"""Sphinx configuration of the documentation site. `./run docs` builds it."""

import pluggable_parser

project = html_title = "pluggable-parser"
release = pluggable_parser.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "sphinx_click"]
html_theme = "furo"
html_show_copyright = False
default_role = "code"
myst_heading_anchors = 4
autodoc_default_options = {"members": True, "member-order": "bysource"}
autodoc_inherit_docstrings = False
napoleon_use_ivar = True
smartquotes = False  # it would turn the `--` of an option into a dash
