"""Real Docker, a real registry and a real Kubernetes control plane, on a machine that can pull no image."""
