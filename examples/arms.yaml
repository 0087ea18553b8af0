# coral compare examples/arms.yaml --output comparison
task: circle_packing # or `program` and `evaluator`; paths are relative to this file
seeds: 7

# Any setting of the `coral:` section applies to every arm.
iterations: 60
runtime: tuner # with a model: remove this, and add `config` and `max_cost`

arms:
  - fixed
  - coral
  - one-agent
  - name: pair without notes
    preset: no-knowledge
    agents: 2
