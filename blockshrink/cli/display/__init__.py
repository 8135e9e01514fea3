"""What people see: the summary, progress and pictures."""
