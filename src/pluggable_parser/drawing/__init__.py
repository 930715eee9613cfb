"""Render dependency trees as terminal text, SVG, HTML and LaTeX."""
