"""What a command or a method of `Pipeline` does, from end to end."""
