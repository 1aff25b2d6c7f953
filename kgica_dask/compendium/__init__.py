"""Many studies as one index, which answers any gene list."""
