max_iterations: 120

prompt:
  system_message: Approximate sin(x) between 0 and pi with arithmetic alone. Minimise the worst error.

# With no model named here, the tuner runs. To use one:
# llm:
#   primary_model: gpt-5-mini
#   api_key: ${OPENAI_API_KEY}

coral:
  agents: 2
  max_time: 10m
