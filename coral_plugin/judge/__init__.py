"""A model as judge: the `use_llm_feedback` of OpenEvolve, and `grader.judge`."""
