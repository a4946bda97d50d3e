"""The `solve` task: draws, their values and the vote."""
