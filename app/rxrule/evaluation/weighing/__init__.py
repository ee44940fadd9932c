"""What a threshold, a budget or a harm adds to the evaluation."""
