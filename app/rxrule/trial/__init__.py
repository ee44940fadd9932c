"""From a file and a spec to the numbers that methods see."""
