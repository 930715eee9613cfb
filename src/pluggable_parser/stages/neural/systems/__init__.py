"""The decoding orders of the pointer network: left-to-right and top-down."""
