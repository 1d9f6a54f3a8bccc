"""One output's frozen record, and the steps that make it."""
