"""Pictures and wording for people."""
