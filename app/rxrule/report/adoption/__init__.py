"""The parts of a report that a guideline needs: the flowchart, the budget, the harm and the decision curve."""
