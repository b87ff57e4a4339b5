"""The built-in aggregators. They use only crowdbench's public names, as a plug-in would, and never torch."""
