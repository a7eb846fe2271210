"""The bundled plugins. They use the same public API and entry points as any other."""
