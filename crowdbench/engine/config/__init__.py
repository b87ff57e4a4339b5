"""From a grid and a preset to the validated settings of one method."""
