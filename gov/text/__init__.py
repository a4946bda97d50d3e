"""Plain-text analysis of model output: steps, claims and arithmetic. No torch."""
