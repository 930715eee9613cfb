"""Parse files and directories in parallel, in bounded memory."""
