"""How methods and data sets are found."""
