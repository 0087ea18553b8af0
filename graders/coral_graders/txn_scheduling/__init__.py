"""Order transactions so that they finish early."""
