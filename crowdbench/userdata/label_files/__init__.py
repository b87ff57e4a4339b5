"""From rows of text to votes."""
