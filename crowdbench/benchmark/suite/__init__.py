"""Running a suite, packing a method's runs as an entry, and verifying one."""
