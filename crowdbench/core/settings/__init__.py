"""The shared settings, the presets and the recipes of the suites."""
