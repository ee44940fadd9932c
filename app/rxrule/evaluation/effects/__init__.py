"""What a trial paper reports of the arms themselves, whatever the rule: overall, in subgroups, and by risk."""
