"""The programs that work as agents, behind one interface."""
