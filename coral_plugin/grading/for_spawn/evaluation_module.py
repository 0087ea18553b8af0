"""Stands for the user's evaluator in a process that it has spawned, which imports it by this name."""

from coral_plugin.grading.evaluator_calls import load_again

load_again()
