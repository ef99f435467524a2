"""Models with hidden states, from outputs alone: a subspace start, refined by prediction error."""
