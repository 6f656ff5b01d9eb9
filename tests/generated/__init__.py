"""Seeded pipelines, for holding the model against real Docker and real Vite."""
