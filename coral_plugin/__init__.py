"""The OpenEvolve plugin. Its public modules are `api`, for plugins, and `grader`, for tasks."""
