"""Offers the Shepherd strategy and its commands."""
