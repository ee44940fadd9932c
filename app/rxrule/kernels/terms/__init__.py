"""The Markov chain behind `auto`."""
