"""What `coral export` is made of: the files that go out, the commit that holds them, and its message."""
