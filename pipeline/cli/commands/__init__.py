"""One module per command, and their shared `parsing`. Heavy libraries load only once the arguments are read."""
