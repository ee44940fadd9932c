"""ROC curves, and boosting the area under them."""
