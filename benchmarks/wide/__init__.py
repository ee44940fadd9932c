"""Everything that a user calls, timed through Python and through HTTP."""
