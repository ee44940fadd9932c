"""The default method: its accuracy beside its peers, its verdict, and the information that it uses."""
