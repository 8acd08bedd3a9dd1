"""Choose alpha and the degree: candidates, folds and the choice."""
