"""Statistics, comparisons and pages, all derived from stored runs."""
