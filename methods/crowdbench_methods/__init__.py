"""The built-in methods. Each registers in the entry-point group `crowdbench.methods`."""
