"""Runtime descriptors, and starting an image under one."""
