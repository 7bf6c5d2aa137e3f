"""The commands. Heavy libraries are imported only once a command needs them, so that help and typos are quick."""
