"""The methods that gov is compared with. They run on the same driver, prompt and grader."""
