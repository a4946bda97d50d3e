"""The `decompose` task: split a task into parts, all of which are needed."""
