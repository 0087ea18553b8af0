"""Grading on other machines, through a Dask scheduler."""

from coral_plugin.grading.cluster.pool import ClusterPool

__all__ = ["ClusterPool"]
