"""The core that every task runs on: the loop, the tree, the driver, the vote and the trace."""
