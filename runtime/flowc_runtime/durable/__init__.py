"""Recording a run's effects, and replaying them when it is resumed."""
