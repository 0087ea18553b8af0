"""The third autocorrelation inequality."""
