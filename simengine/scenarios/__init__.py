"""The built-in scenarios. Each is written on the public API alone, like any plug-in."""
