"""Place models on GPUs with the least cache pressure."""
