"""The Shepherd strategy and its commands."""
