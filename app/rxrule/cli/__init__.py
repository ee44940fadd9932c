"""The `rxrule` command, one file a subcommand."""
