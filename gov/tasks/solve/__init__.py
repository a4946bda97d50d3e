"""The `solve` task: a tree of alternative steps, whose plans vote on the answer."""
