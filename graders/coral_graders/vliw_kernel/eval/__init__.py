"""The grader. Agents and candidates cannot read this folder."""
