"""A running program: the modules that it loads, the variables that it reads, and the ports that it opens."""
