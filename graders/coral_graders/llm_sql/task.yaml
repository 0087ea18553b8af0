task:
  name: llm_sql
  program: initial_program.py
  description: |
    Rearrange the cells within each row of a table so that the rows, read as prompts, share long prefixes that a
    language model's cache can reuse.

    `initial_program.py` defines a class `Evolved`, built without arguments for each of five tables. The call is
    `reorder(df, early_stop=100000, distinct_value_threshold=0.7, row_stop=4, col_stop=2, col_merge=groups)`, with a
    pandas DataFrame. It returns `(DataFrame, orderings)`; the second is ignored, and so are column names.

    The result's rows must match the input's one to one, each with exactly its own cells, in any order. Rows may
    differ in that order. `groups` lists sets of columns that may each be fused into one cell, in any order and with
    no separator. A missing cell may stay missing (or empty), or become "nan".

    A row's text is the `str` of its cells, joined with nothing; missing cells are empty. Its hit is the longest
    prefix that it shares with any earlier row, so the order of rows has no effect. A table's rate is its hits
    divided by its characters.

    The score is 0.95 * mean rate + 0.05 * max(0, 1 - mean seconds per table / 12). Higher is better.
  tips: |
    - `solver.Algorithm` is an optional base class, with `merging_columns` and `calculate_col_stats`.
    - Text columns have the dtype `object`, as in pandas 2. Take care that pandas does not turn the cell `5` into `5.0`.
    - All five calls together have 360 seconds. `coral test` runs the same check on five small tables of its own.
  references_need: [data]
  references:
    OpenEvolve (CORAL paper): 0.716
    Prior best (CORAL paper): 0.730
    CORAL: 0.731
grader:
  timeout: 360
  direction: maximize
  deterministic: false
  # Attempts that share a core would score less.
  parallel:
    max_workers: 1
  args:
    data: null
coral:
  limits:
    # The real tables come to 70 MB.
    output_mb: 256
