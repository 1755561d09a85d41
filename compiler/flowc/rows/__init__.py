"""What `flowc batch` and `flowc eval` share: reading data files, and running their rows."""
