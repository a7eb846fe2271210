"""The plugin contract: all that a component or a kind of input declares, and is given."""
