"""The reference entries of the suites. This folder ships as a package, so that they are found anywhere."""
