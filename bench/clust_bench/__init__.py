"""Speed and quality suites, run beside their peers."""
